import { Pipeline, tumbling } from 'shardline';
import type { Item } from '../../dist/functions/ports.js';
import { noise } from './dice.js';
import { type Event, pause, pipelineWith, send, simulate, summed } from './pipelines.js';
import type { Simulation } from './simulation.js';

/** A deployment stopped in mid-flight. Bytes are base64. */
export interface Frozen {
  items: Record<string, { version: number; data: string; counter: number; draws: Item['allocations'] }>;
  blobs: Record<string, string>;
  /** Each shard's records, by stream. */
  streams: Record<string, string[][]>;
}

/** Fixtures are made from this pipeline and resumed by it, so it must never change. */
export function fixtureDeployment(mergeLanes = 1): Simulation {
  const pipeline = new Pipeline('fixture');
  const input = pipeline.source<Event>('in', { eventTime: 't' });
  summed(input).sink('sums');
  input
    .aggregate('window', {
      partitionBy: 'key',
      window: tumbling('10s'),
      fields: (a) => ({ count: a.count(), text: a.first('text') }),
    })
    .map('length', ({ key, count, text }) => ({ key, count, length: text?.length ?? 0 }))
    .sink('windows');
  const steps = { sums: { type: 's3', ...(mergeLanes > 1 && { parallelism: mergeLanes }) }, windows: { type: 's3' } };
  return simulate(pipeline, { parallelism: 2, runner_idle_time: -1 }, steps, { shardBudgetBytes: 1000 });
}

/** Leaves a snapshot with deltas, a spilled frame, held frames, and output that is committed but not delivered. */
export async function runUntilFrozen(simulation: Simulation): Promise<void> {
  const { faults } = simulation.world;
  const each = async (n: number, text: (key: string) => string) => {
    send(simulation, ...[...'abcd'].map((key) => ({ key, n, t: n, text: text(key) })));
    await simulation.run(5000);
  };
  // State that never changes again makes the later saves deltas.
  send(simulation, { key: 'e', n: 0, t: 0, text: 'x'.repeat(3000) });
  await each(1, (key) => key);
  await each(2, () => '');
  faults.force = (fault, call) => fault === 'throttling' && call === 'sinks.putObject';
  pause(simulation, 'merge', 0);
  await each(3, () => '');
  pause(simulation, 'sum', 0);
  await each(4, (key) => noise(key, 600));
  pause(simulation, 'merge');
  await simulation.run(50_000);
}

/** Leaves ten epochs of lines and tallies on their way to a merge of two lanes. The second and sixth are dead letters. */
export async function runUntilFrozenWide(simulation: Simulation): Promise<void> {
  pause(simulation, 'merge', 0, 1);
  for (let epoch = 1; epoch <= 10; epoch++) {
    if (epoch === 2 || epoch === 6) simulation.put('in', '{broken', 'a');
    else send(simulation, { key: 'a', n: 1, t: epoch });
    await simulation.run(3000);
  }
}

/** As `fixtureDeployment`, for projected rows. */
export function projectedDeployment(): Simulation {
  const pipeline = pipelineWith(
    (input) =>
      input.aggregate('totals', { partitionBy: 'key', window: tumbling('10s'), fields: (a) => ({ sum: a.sum('n') }) }),
    't',
  );
  return simulate(pipeline, { parallelism: 2, runner_idle_time: -1 }, {}, { minProjectedBytes: 0 });
}

export const LATE_EVENT = { key: 'a', n: 4, t: 3, text: 'only in the stored input' };

/** Leaves projected rows on their way to the workers. The last is late. */
export async function runUntilFrozenProjected(simulation: Simulation): Promise<void> {
  pause(simulation, 'totals', 0, 1);
  const events = [{ key: 'a', n: 1.5, t: 1 }, { key: 7, n: -2, t: 2 }, { key: 'a', n: 3, t: 10_000 }, LATE_EVENT];
  for (const event of events) simulation.put('in', JSON.stringify(event));
  await simulation.run(5000);
}

const base64 = (bytes: Uint8Array) => Buffer.from(bytes).toString('base64');

export function freeze({ world: { aws }, mappings }: Simulation): Frozen {
  const recordsOf = (name: string) =>
    aws.stream(name).shards.map(({ records }) => records.map(({ data }) => base64(data)));
  return {
    items: Object.fromEntries(
      [...aws.table.items].map(([key, { data, allocations, ...item }]) => [
        key,
        { ...item, data: base64(data), draws: allocations },
      ]),
    ),
    blobs: Object.fromEntries([...aws.blobs.objects].map(([name, bytes]) => [name, base64(bytes)])),
    streams: Object.fromEntries([...mappings.keys()].map((name) => [name, recordsOf(name)])),
  };
}

/** Every mapping then starts from the oldest record. */
export function thaw(simulation: Simulation, { items, blobs, streams }: Frozen): void {
  const { aws } = simulation.world;
  const bytes = (text: string) => Buffer.from(text, 'base64');
  simulation.world.nonces = 1e6;
  for (const [key, { draws, ...item }] of Object.entries(items))
    aws.table.items.set(key, { ...item, allocations: { ...draws }, data: bytes(item.data) });
  for (const [name, text] of Object.entries(blobs)) aws.blobs.objects.set(name, bytes(text));
  for (const [name, shards] of Object.entries(streams)) {
    const stream = aws.stream(name, shards.length);
    for (const [at, records] of shards.entries())
      for (const text of records) stream.append(stream.shards[at], bytes(text));
  }
}
