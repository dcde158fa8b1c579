import { isDeepStrictEqual } from 'node:util';
import { groupsOfLane } from '../base/key-groups.js';
import { Waiting } from '../base/waiting.js';
import { Lane } from '../engine/lane.js';
import type { Topology } from '../engine/topology.js';
import type { Ports } from '../functions/ports.js';
import { BlobCache, CommitBlob } from '../functions/protocol/blobs.js';
import { changeHead, emptyHead, type Head, headOf, inputHeads } from '../functions/protocol/head.js';
import { fixedLanes, type LaneRef, type Layout, layoutOf } from '../functions/protocol/layout.js';
import { sequencedShards } from '../functions/protocol/sequencer.js';
import { restoreChain, snapshotOf } from '../functions/protocol/state-chain.js';
import type { TableSnapshot } from '../functions/protocol/table-snapshot.js';
import { passCountsOn } from '../functions/protocol/total-counts.js';
import { spill } from '../functions/protocol/transaction.js';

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

  const rereads = old.splits
    .flatMap(({ head }) => head.rereads ?? [])
    .filter(({ source }) => layout.plan.sources.some(({ name }) => name === source));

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
      const donors = old.fixed.filter((it) => mayTakeFrom(old.layout, it.laneRef, layout, laneRef));
      for (const { head } of donors) await restoreChain(lane, blobCache, head.state);
      for (const note of lane.migrationNotes ?? []) notes.add(note);
      const isLast = laneRef.stage === topology.stages.length - 1;
      return {
        next: old.epoch + 1,
        state: snapshotOf(lane, version),
        ...(layout.plan.collapsed && { shards, rereads }),
        failure: isLast ? failure : null,
        ...(isLast && layout.plan.ordering === 'total' && { nextOutput, nextLetter }),
      };
    });
  }
  for (const { laneRef, ...input } of layout.plan.collapsed ? [] : inputHeads(layout, shards, rereads)) {
    await write(laneRef, async () => input);
  }
  return [...notes];
}

/** Whether an old lane may hold something of a new one's. Leaving out the others keeps the time linear in the state. */
function mayTakeFrom(old: Layout, from: LaneRef, layout: Layout, to: LaneRef): boolean {
  // Every lane of a stage has the same clocks, and a `forEach` goes on from the numbers of the lane in its place.
  if (from.lane === 0 || from.lane === to.lane) return true;
  const [[fromFirst, fromLast], [toFirst, toLast]] = [groupsOf(old, from), groupsOf(layout, to)];
  const overlaps = fromFirst <= toLast && toFirst <= fromLast;
  return stepsOf(old, from).some((was) =>
    stepsOf(layout, to).some((now) => {
      // A table's rows pass between any steps that read it.
      if (was.kind === 'enrich' && now.kind === 'enrich') return true;
      const isSame = was.name === now.name && layout.stateful.includes(now.name);
      return isSame && (overlaps || !isDeepStrictEqual(was.routedBy, now.routedBy));
    }),
  );
}

const groupsOf = ({ stages }: Layout, { stage, lane }: LaneRef) => groupsOfLane(lane, stages[stage].lanes);

function stepsOf({ plan, stages }: Layout, { stage }: LaneRef) {
  const segments = plan.segments.filter(
    ({ name, role }) => plan.collapsed || (role !== 'split' && name === stages[stage].name),
  );
  return plan.steps.filter(({ name }) => segments.some(({ steps }) => steps.includes(name)));
}
