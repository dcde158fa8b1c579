import type { Pipeline } from 'shardline';
import { expect, test } from 'vitest';
import { estimate } from '../../dist/planner/estimate/estimate.js';
import { DEFAULT_WORKLOAD } from '../../dist/planner/estimate/workload.js';
import { planText } from '../../dist/planner/views/text.js';
import { type Build, graphFrom, keyed, outline, planned, reasons, same, steps } from './planned.js';

const tableIn = (pipeline: Pipeline) => pipeline.table<{ id: number }>('shops', { key: 'id' });
const broadcast: Build = (input, pipeline) => input.enrich('all', tableIn(pipeline), { combine: same }).sink('out');

test('a broadcast enrich takes epochs in turn, as a map does, and its table goes to every lane', () => {
  const plan = planned(broadcast, '', { parallelism: 4 });
  expect(outline(plan)).toEqual(['in | shards | 1', 'shops | shards | 1', 'all | round-robin | 4', 'out | single | 1']);
  expect(reasons(plan)).toContain('"all" has a copy of table "shops" in each lane, so any lane can run it.');
  expect(planText(plan, graphFrom(broadcast))).toContain('shops: broadcast, to every lane');
});

test('neither kind of enrich cuts a segment whose key reaches it', () => {
  const plan = planned((input, pipeline) => {
    const shops = tableIn(pipeline);
    input
      .scan('first', keyed(['a'], ['a']))
      .enrich('all', shops, { combine: same, forwards: ['a'] })
      .enrich('one', shops, { on: 'a', combine: same, forwards: ['a'] })
      .scan('last', keyed(['a']))
      .sink('out');
  });
  expect(outline(plan)[2]).toBe('first all one last | hash a | 2');
  expect(plan.hops.filter(({ from }) => from === 'shops').map(({ partitionBy }) => partitionBy)).toEqual([[], ['id']]);
  expect(reasons(plan)).toContain('"one" needs only the row of table "shops" for its a');
});

test('an estimate gives the whole rate to the streams, and no shard to an object', () => {
  const workload = { ...DEFAULT_WORKLOAD, rate: 20_000, cpuUs: new Map(), yields: new Map() };
  const [stream, object] = ['', steps({ shops: 'bucket: b, object: o' })].map((yaml) =>
    estimate(planned(broadcast, yaml), graphFrom(broadcast), workload),
  );
  // 2.7 MB a second, at 70% of a shard's MiB.
  expect([stream, object].map(({ inventory }) => inventory.shards.input)).toEqual([5, 4]);
  expect(Object.values({ ...object.monthlyUsd, ...object.requestsPerS }).every(Number.isFinite)).toBe(true);
});

test.each([
  [{ shops: 'bucket: b' }, 'table "shops" needs both "bucket" and "object"'],
  [{ shops: 'object: o' }, 'table "shops" needs both "bucket" and "object"'],
  [{ shops: 'bucket: "s3://b", object: o' }, "must be a bucket's name alone"],
  [{ shops: 'bucket: b, object: o, stream: s' }, 'has no use for "stream"'],
  [{ in: 'object: o' }, '"object" is for a table, but "in" is a step of kind source'],
])('the config %j is refused', (settings, message) => {
  expect(() => planned(broadcast, steps(settings))).toThrow(message);
});
