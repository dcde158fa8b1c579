import { Pipeline, tumbling } from 'shardline';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { at, fail, runBothWays, through, timesOf } from './harness.js';

const options = { unpack: ({ Records }) => Records, eventTime: 't' };
const perMinute = (input) => input.aggregate('n', { window: tumbling('1m'), fields: (a) => ({ n: a.count() }) });

test('each record of a value has its own time, and moves the clock for the next', async () => {
  const { out, dead } = await through([{ Records: at(10_000, 50_000, 70_000, 20_000) }], perMinute, options);
  expect(out.map(({ windowStart, n }) => [windowStart, n])).toEqual([
    [0, 2],
    [60_000, 1],
  ]);
  expect(dead).toMatchObject([{ code: 'late', record: { t: 20_000 }, origin: { line: 1 } }]);
});

test.each([
  ['at once', z.object({ t: z.number() })],
  ['later', z.object({ t: z.number() }).refine(async () => true)],
])('it comes after parse and before a schema that answers %s, which refuses records one by one', async (_, schema) => {
  const values = ['[{"t":1},{"t":"x"},{"t":2}]', '[]', '[{"t":3}]'];
  const { out, dead, counts } = await through(values, timesOf, {
    parse: JSON.parse,
    unpack: (it) => it,
    schema,
    eventTime: 't',
  });
  expect(out).toEqual([1, 2, 3]);
  expect(dead).toMatchObject([{ code: 'schema', record: { t: 'x' }, origin: { line: 1 } }]);
  expect(counts.in).toMatchObject({ in: 3, out: 3, skipped: 1 });
});

test('a value that cannot be unpacked is one dead letter, and none of its records is used', async () => {
  function* halfway({ Records }) {
    for (const record of Records) yield record.t === 2 ? fail('no') : record;
  }
  const thrown = await through([{ Records: at(1, 2) }, { Records: at(3) }], timesOf, { ...options, unpack: halfway });
  expect(thrown).toMatchObject({ out: [3], dead: [{ reason: 'no', record: { Records: at(1, 2) } }] });
  const { dead } = await through([{}, { Records: 'text' }, { Records: {} }], timesOf, options);
  expect(dead.map(({ reason }) => reason)).toEqual(
    ['undefined', 'a string', 'an object'].map((what) => `unpack returned ${what} instead of an array`),
  );
});

test("among other sources, a value takes its turn by its first record's time", async () => {
  const pipeline = new Pipeline('p');
  timesOf(pipeline.source('a', options).union('u', pipeline.source('b', { eventTime: 't' }))).sink('out');
  const { out } = await runBothWays(pipeline, { a: [{ Records: at(2, 4) }, { Records: at(6) }], b: at(1, 3, 5, 7) });
  expect(out).toEqual([1, 2, 4, 3, 5, 6, 7]);
});
