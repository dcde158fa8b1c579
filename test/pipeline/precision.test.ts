import { join } from 'node:path';
import { Pipeline, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { chain, runBothWays, through, timesOf } from './harness.js';

const MS = Date.UTC(2026, 0, 1, 0, 0, 0, 471);
const fileOf = (...lines: string[]) => join(project({ 'in.jsonl': `${lines.join('\n')}\n` }), 'in.jsonl');

test.each([
  ['"2026-01-01T00:00:00.471125999Z"', 'ms', MS, MS + 0.125],
  ['"2026-01-01 01:00:00.4715+01:00"', 'ms', MS, MS + 0.5],
  [`${MS}125`, 'us', MS, MS + 0.125],
  [`${MS}125999`, 'ns', MS, MS + 0.125],
  [`"${MS}999999"`, 'ns', MS, (1000 * MS + 999) / 1000],
  ['-1500', 'ns', -1, -0.002],
  [`${MS}.25`, 'ms', MS + 0.25, MS + 0.25],
  ['1767225600.47125', 's', MS + 0.25, MS + 0.25],
])('%s in %s is %d, or %d with microseconds', async (json, timeUnit, coarse, fine) => {
  const timeWith = async (timePrecision) =>
    (await runBothWays(chain(timesOf, { eventTime: 't', timeUnit, timePrecision }), { in: fileOf(`{"t":${json}}`) }))
      .out;
  expect([await timeWith(undefined), await timeWith('us')]).toEqual([[coarse], [fine]]);
});

test('an order between two prices of one millisecond gets the earlier', async () => {
  const pipeline = new Pipeline('p');
  const prices = pipeline.source('prices', { eventTime: 't', timePrecision: 'us' });
  pipeline
    .source('orders', { eventTime: 't', timeUnit: 'ns', timePrecision: 'us' })
    .lookup('price', prices, { on: 'k', combine: (_, price) => price.cents })
    .sink('out');
  const price = (micros, cents) => ({ k: 1, t: `2026-01-01T00:00:00.${micros}Z`, cents });
  const orders = fileOf(`{"k":1,"t":${MS}005000}`, `{"k":1,"t":${MS}009000}`);
  expect((await runBothWays(pipeline, { orders, prices: [price(471001, 10), price(471009, 20)] })).out).toEqual([
    10, 20,
  ]);
});

test.each([
  [1000 * MS, 'ms', "microseconds, set timeUnit: 'us'"],
  [MS, 'us', "milliseconds, remove timeUnit: 'us'"],
  [1000 * MS, 'ns', "microseconds, set timeUnit: 'us'"],
])('the time %d read as %s gets a hint', async (t, timeUnit, hint) => {
  const pipeline = chain(timesOf, { eventTime: 't', timeUnit });
  const { counts } = await run(pipeline, { inputs: { in: { records: [{ t }] } } }).wait();
  expect(counts.in.hint).toContain(hint);
});

test("a record in a window's last millisecond does not make the window's row late for the next step", async () => {
  const { out, dead } = await through(
    [{ t: 5 }, { t: 999_500 }, { t: 1_000_200 }],
    (input) => input.aggregate('n', { window: tumbling('1s'), fields: (a) => ({ n: a.count() }) }).reorder('sorted'),
    { eventTime: 't', timeUnit: 'us', timePrecision: 'us' },
  );
  expect({ counts: out.map(({ n }) => n), dead }).toEqual({ counts: [2, 1], dead: [] });
});
