import type { ShardEnd, Signal } from '../../pipeline/clock.js';
import type { Chunk } from '../../pipeline/input.js';
import { mapConcurrently } from './concurrent.js';
import { Isolation, triesKey } from './isolation.js';
import { splitPlace, TICK } from './layout.js';
import type { Deadline, Runtime } from './runtime.js';
import { needsClock, readProgress } from './shards.js';
import { SplitTransaction } from './split-transaction.js';

/** An epoch without records, which tells the source's clock what shards there are and which of them have gone quiet. */
export async function runTick(runtime: Runtime, source: number, deadline: Deadline): Promise<void> {
  if (runtime.files || !needsClock(runtime, source)) return;
  const { ports, layout } = runtime;
  const { name } = runtime.topology.graph.sources[source];
  const place = splitPlace(layout, name, TICK);
  // A collapsed lane's ticks and records share a head, but must not wipe each other's count of tries.
  const isolation = new Isolation(runtime, triesKey(`${place.key}/${source}`), deadline);
  const step = await SplitTransaction.read(runtime, place, isolation);
  await step.catchUp(true);
  step.requireRunning();
  if (step.isBackedUp) return;

  // Taken first: the shards are then known to have been silent at least until this time.
  const atMs = ports.clock.nowMs();
  const listing = await ports.log.listShards(name);
  const progress = await readProgress(runtime, step.control, name, listing);
  const silentMs = (index: number) => atMs - (progress[index]?.readAtMs ?? step.control.since.atMs);
  const candidates = listing.flatMap(({ id, closed }, index) =>
    closed || silentMs(index) >= (layout.plan.idleTimeMs ?? Infinity)
      ? [{ closed, end: { shard: id, sequence: progress[index]?.sequence ?? null } }]
      : [],
  );
  const quietAtMs = ({ shard, sequence }: ShardEnd) =>
    step.head.quiet.find((seen) => seen.source === name && seen.shard === shard && seen.sequence === sequence)?.atMs;
  const answers = await mapConcurrently(candidates, ({ end }) =>
    ports.log.isReadToEnd(name, end.shard, end.sequence, quietAtMs(end)),
  );
  const quiet = candidates.filter((_, index) => answers[index]);
  const ends = (closed: boolean) => quiet.filter((shard) => shard.closed === closed).map(({ end }) => end);

  const signals: Signal[] = [
    { kind: 'shards', listed: listing.map(({ id }) => id), closed: ends(true) },
    { kind: 'tick', atMs, idle: ends(false) },
  ];
  await step.begin(String(step.head.version));
  const chunks = signals.map((signal): Chunk => ({ kind: 'signal', source, signal }));
  const others = step.head.quiet.filter((seen) => seen.source !== name);
  await step.run(chunks, 0, () => ({
    quiet: [...others, ...quiet.map(({ end }) => ({ ...end, source: name, atMs }))],
  }));
}
