import fc from 'fast-check';
import { Pipeline, sliding } from 'shardline';
import { RunError } from 'shardline/local';
import { expect, test } from 'vitest';
import { keyGroupOf } from '../../dist/base/key-groups.js';
import { Lane } from '../../dist/engine/lane.js';
import { unpackParcel } from '../../dist/engine/parcel.js';
import { Topology } from '../../dist/engine/topology.js';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../dist/planner/config/config.js';
import { makePlan } from '../../dist/planner/planner.js';

const pipeline = new Pipeline('formats');
pipeline
  .source('in', { eventTime: 't' })
  .aggregate('sum', { partitionBy: 'k', window: sliding(20, 10), fields: (a) => ({ all: a.collect('v') }) })
  .sink('out');
const graph = graphOf(pipeline);
const topology = new Topology(graph, makePlan(graph, DEFAULT_CONFIG, { target: 'lambda', parallelism: 2 }));
const laneOf = (stage) => new Lane(topology, { stage, lane: 0 }, { onFailure: 'throw' });

async function samples(keys = 8) {
  const entry = (k, t) => ({ origin: `shard:${t}`, arrivalMs: 0, value: { t, k, v: BigInt(t) } });
  const entries = [
    ...Array.from({ length: keys }, (_, k) => entry(k, 30 + (k % 8) * 5)),
    { origin: 'shard:9', json: '{' },
  ];
  const [parcel] = (await laneOf(0).read([{ kind: 'entries', source: 0, shard: 'shard', entries }])).sends[0].parcels;
  const worker = laneOf(1);
  const [output] = (await worker.receive(1, [parcel])).sends[0].parcels;
  return { parcel, output, worker, state: worker.save(true) };
}

const damage = fc.record({ place: fc.nat(9999), flip: fc.integer({ min: 1, max: 255 }), isCut: fc.boolean() });
function damaged(bytes, { place, flip, isCut }) {
  const at = place % bytes.length;
  return isCut ? bytes.subarray(0, at) : bytes.with(at, bytes[at] ^ flip);
}

test('any damage to a stored parcel or to saved state is refused as such', async () => {
  const { parcel, output, state } = await samples();
  const isRefused = (how) => {
    expect(() => unpackParcel(damaged(parcel, how), true)).toThrow(RunError);
    expect(() => unpackParcel(damaged(output, how), true)).toThrow(RunError);
    expect(() => laneOf(1).restore(damaged(state, how))).toThrow(RunError);
  };
  fc.assert(fc.property(damage, isRefused), { seed: 3, numRuns: 500 });
});

test('a parcel or saved state from a newer release is refused with the remedy', async () => {
  const { parcel, state } = await samples();
  expect(() => unpackParcel(parcel.with(1, 4), true)).toThrow(/version 4.*upgrade/);
  expect(() => laneOf(1).restore(state.with(1, 3))).toThrow(/version 3.*upgrade/);
});

test('a save holds what changed, and nothing when nothing did', async () => {
  const { worker, state } = await samples(4000);
  expect(worker.save(false)).toBeNull();
  await worker.receive(2, [(await samples(8)).parcel]);
  expect(worker.save(false).length).toBeLessThan(state.length / 50);
});

test('keys spread evenly over the key groups', () => {
  for (const keyOf of [(n) => n, (n) => `user-${n}`, (n) => n * 1024, (n) => new Date(n * 1000)]) {
    const quarters = [0, 0, 0, 0];
    for (let n = 0; n < 8000; n++) quarters[keyGroupOf({ k: keyOf(n) }, ['k']) >> 8]++;
    expect(Math.max(...quarters)).toBeLessThan(2150);
  }
});
