import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { calendar, session, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { encodeState } from '../../dist/base/values/codec.js';
import { noCounts } from '../../dist/pipeline/counts.js';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { createOperator } from '../../dist/pipeline/step.js';
import { KeyedStore } from '../../dist/state/store.js';
import { jsonl, parseJsonl, project, until } from '../support/cli.js';
import { at, chain } from './harness.js';

const fields = (a) => ({ n: a.count() });
const pipelineOf = (options) => chain((s) => s.aggregate('w', { fields, ...options }), { eventTime: 't' });

/** Stops after the first records, and resumes in more lanes under the second options. */
async function resumed(before, first, after, rest) {
  const cwd = project({ 'in.jsonl': jsonl(first) });
  const [input, out] = ['in.jsonl', 'out.jsonl'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir: join(cwd, 'state') };
  const running = run(pipelineOf(before), { ...options, parallelism: 2, follow: true });
  await until(() => running.state !== 'running' || running.counts().in?.in >= first.length);
  running.cancel();
  await running.wait();
  appendFileSync(input, jsonl(rest));
  const { error } = await run(pipelineOf(after), { ...options, parallelism: 3 }).wait();
  return error?.message ?? parseJsonl(readFileSync(out, 'utf8'));
}

const window = tumbling(10);
const sketches = (p) => (a) => ({ p: a.percentile('v', p), ids: a.approxDistinct('v'), top: a.top(2, (r) => r.v % 5) });

test('full sketches survive a rescale, and a percentile may change its p', async () => {
  const records = Array.from({ length: 5000 }, (_, v) => ({ t: 1, k: v % 2, v }));
  const [before, after] = [50, 99].map((p) => ({ partitionBy: 'k', window, fields: sketches(p) }));
  const { outputs } = await run(pipelineOf(after), { inputs: { in: { records } }, sequential: true }).wait();
  expect(await resumed(before, records.slice(0, 4000), after, records.slice(4000))).toEqual(parseJsonl(outputs.out));
});

test.each([
  ['an offset', { window }, { window: tumbling(10, { offset: 5 }) }, /is now \[.* offset 5\]/],
  ['early for allowLate', { window, early: 5 }, { window, allowLate: 5 }, /early 5\], and is now .* allowLate 5/],
  ['a zone', { window: calendar('day', 'UTC') }, { window: calendar('day', 'Asia/Tokyo') }, /day Asia\/Tokyo/],
  [
    'a where',
    { window },
    { window, fields: (a) => ({ n: a.count(Boolean) }) },
    /was count\(\), which is now countWhere/,
  ],
  ['a longer top', ...[1, 2].map((n) => ({ window, fields: (a) => ({ n: a.top(n, 't') }) })), /top1\("t"\)/],
])('state is refused after a change of %s', async (_, before, after, problem) => {
  expect(await resumed(before, at(1), after, at(2))).toMatch(problem);
});

test("an open day keeps its records and takes its new bounds when the zone's rules change", async () => {
  const HOUR = 3_600_000;
  const before = calendar('day', 'UTC');
  const after = { ...before, rules: { changesMs: [12 * HOUR], offsetsMs: [0, HOUR] } };
  expect(await resumed({ window: before }, at(HOUR), { window: after }, at(22 * HOUR, 23 * HOUR))).toEqual([
    { windowStart: 0, windowEnd: 23 * HOUR, n: 2 },
    { windowStart: 23 * HOUR, windowEnd: 47 * HOUR, n: 1 },
  ]);
});

/** The size of the step's saved state after so many records of one key, a millisecond apart. */
function savedChars(options, count) {
  const outlet = { clock: -Infinity, counts: noCounts(), keyOf: () => null, stamp: () => [1], firing() {}, emit() {} };
  const store = new KeyedStore();
  const operator = createOperator(graphOf(pipelineOf(options)).steps[1], outlet, store);
  for (let time = 0; time < count; time++) {
    operator.onRecord({ value: { v: time }, time, origin: null }, 0);
    outlet.clock = time;
    operator.advance();
  }
  return encodeState([...store.parts.values()].map((part) => [...part.entries(true)])).length;
}

test('state is small for few records, and does not grow with many', () => {
  const inSession = { window: session(10), fields: sketches(50) };
  expect(savedChars(inSession, 3)).toBeLessThan(300);
  expect(savedChars(inSession, 30_000)).toBeLessThan(26_000);
  expect(savedChars({ window, early: '1d', allowLate: 20 }, 30_000)).toBeLessThan(300);
});
