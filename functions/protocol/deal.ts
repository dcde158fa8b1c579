import { Lane } from '../lane/lane.js';
import type { Topology } from '../lane/topology.js';
import type { Ports } from '../ports.js';
import { Bulk, CommitBlob } from './bulk.js';
import { changeHead, emptyHead, type Head, headOf } from './head.js';
import { fixedPlaces, layoutOf, type Place, splitPlace } from './layout.js';
import { sequencedShards } from './sequencer.js';
import { restoreChain, snapshotOf } from './state-chain.js';
import { spill } from './step.js';
import type { Survey } from './survey.js';
import { Waiting } from './waiting.js';

/**
 * Writes the new plan's heads from the drained heads of the old one, which it leaves alone. Heads that an earlier
 * attempt at the same upgrade wrote are kept.
 */
export async function dealOut(ports: Ports, old: Survey, topology: Topology): Promise<void> {
  const layout = layoutOf(topology);
  const born = old.control.generation;
  const bulk = new Bulk(ports.blobs);
  const shards = old.splits
    .flatMap(({ place, head }) => sequencedShards(old.control, place, head))
    .filter(({ source }) => layout.plan.sources.some(({ name }) => name === source))
    .map((progress) => ({ ...progress, listed: false }));

  const { nextOutput, nextLetter } = old.fixed.at(-1)?.head ?? emptyHead();

  const write = async (place: Place, fill: (version: number) => Promise<Partial<Head>>) => {
    const before = headOf(old.items.get(place.key));
    if (before.born >= born) return;
    const version = before.version + 1;
    const blob = new CommitBlob({ key: place.key, version, after: old.epoch }, ports.clock.nonce());
    const start = { ...emptyHead(version, born), after: old.epoch, committedAtMs: ports.clock.nowMs() };
    const head = spill({ ...start, ...(await fill(version)) }, blob);
    await bulk.store(blob);
    if (!(await changeHead(ports.table, place.key, before, head))) throw new Waiting('a head changed meanwhile.');
  };

  for (const place of fixedPlaces(layout)) {
    await write(place, async (version) => {
      const lane = new Lane(topology, { stage: place.stage, lane: place.lane }, { onFailure: 'throw' });
      for (const { head } of old.fixed) await restoreChain(lane, bulk, head.state);
      const isLast = place.stage === topology.stages.length - 1;
      return {
        next: old.epoch + 1,
        state: snapshotOf(lane, version),
        shards: layout.plan.collapsed ? shards : [],
        ...(isLast && layout.plan.ordering === 'total' && { nextOutput, nextLetter }),
      };
    });
  }
  if (layout.plan.collapsed) return;
  for (const progress of shards) {
    await write(splitPlace(layout, progress.source, progress.shard), async () => ({ shards: [progress] }));
  }
}
