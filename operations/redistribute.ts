import { Waiting } from '../base/waiting.js';
import { Lane } from '../engine/lane.js';
import type { Topology } from '../engine/topology.js';
import type { Ports } from '../functions/ports.js';
import { BlobCache, CommitBlob } from '../functions/protocol/blobs.js';
import { changeHead, emptyHead, type Head, headOf } from '../functions/protocol/head.js';
import { fixedLanes, type LaneRef, layoutOf, splitLane } from '../functions/protocol/layout.js';
import { sequencedShards } from '../functions/protocol/sequencer.js';
import { restoreChain, snapshotOf } from '../functions/protocol/state-chain.js';
import type { TableSnapshot } from '../functions/protocol/table-snapshot.js';
import { spill } from '../functions/protocol/transaction.js';
import { passCountsOn } from './total-counts.js';

/**
 * Writes the new plan's heads from the drained heads of the old one, which it leaves alone. Heads that an earlier
 * attempt at the same upgrade wrote are kept. Returns the notes on state whose schema has changed.
 */
export async function redistributeState(ports: Ports, old: TableSnapshot, topology: Topology): Promise<string[]> {
  const notes = new Set<string>();
  const layout = layoutOf(topology);
  const born = old.control.generation;
  const blobCache = new BlobCache(ports.blobs);
  const shards = old.splits
    .flatMap(({ laneRef, head }) => sequencedShards(old.control, laneRef, head))
    .filter(({ source }) => layout.plan.sources.some(({ name }) => name === source))
    .map((progress) => ({ ...progress, listed: false }));

  const { nextOutput, nextLetter } = old.fixed.at(-1)?.head ?? emptyHead();
  // A run over files that has failed has cut its output there. Another plan must not go on as if it had not.
  const failure = [...old.fixed, ...old.splits].find(({ head }) => head.failure)?.head.failure ?? null;
  await passCountsOn(ports.table, old, layout.plan.id);

  const write = async (laneRef: LaneRef, fill: (version: number) => Promise<Partial<Head>>) => {
    const before = headOf(old.items.get(laneRef.key));
    if (before.born >= born) return;
    const version = before.version + 1;
    const blob = new CommitBlob({ key: laneRef.key, version, after: old.epoch }, ports.clock.nonce());
    const start = { ...emptyHead(version, born), after: old.epoch, committedAtMs: ports.clock.nowMs() };
    const head = spill({ ...start, ...(await fill(version)) }, blob);
    await blobCache.store(blob);
    if (!(await changeHead(ports.table, laneRef.key, before, head))) throw new Waiting('a head changed meanwhile.');
  };

  for (const laneRef of fixedLanes(layout)) {
    await write(laneRef, async (version) => {
      const lane = new Lane(topology, { stage: laneRef.stage, lane: laneRef.lane }, { onFailure: 'throw' });
      for (const { head } of old.fixed) await restoreChain(lane, blobCache, head.state);
      for (const note of lane.migrationNotes ?? []) notes.add(note);
      const isLast = laneRef.stage === topology.stages.length - 1;
      return {
        next: old.epoch + 1,
        state: snapshotOf(lane, version),
        shards: layout.plan.collapsed ? shards : [],
        failure: isLast ? failure : null,
        ...(isLast && layout.plan.ordering === 'total' && { nextOutput, nextLetter }),
      };
    });
  }
  for (const progress of layout.plan.collapsed ? [] : shards) {
    await write(splitLane(layout, progress.source, progress.shard), async () => ({ shards: [progress] }));
  }
  return [...notes];
}
