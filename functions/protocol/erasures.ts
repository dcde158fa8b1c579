import { mapConcurrently } from '../../base/concurrent.js';
import { pack, unpack } from '../../base/container.js';
import type { Blobs } from '../../connectors/s3/blobs.js';
import type { Erasure } from '../../pipeline/erasure.js';
import { REQUESTS } from './layout.js';
import { sequencedShards } from './sequencer.js';
import type { TableSnapshot } from './table-snapshot.js';

/** Every erasure is kept under this prefix for good, so that going back to a savepoint does not bring its key back. */
export const ERASURES = 'erasures/';

/** An erasure, and where the sequenced input stood just after it. */
export interface StoredErasure {
  erasure: Erasure;
  atMs: number;
  epoch: number;
  shards: { source: string; shard: string; sequence: string }[];
}

export function storeErasure(blobs: Blobs, id: string, erasure: Erasure, snapshot: TableSnapshot, atMs: number) {
  const shards = snapshot.splits
    .flatMap(({ laneRef, head }) => sequencedShards(snapshot.control, laneRef, head))
    .flatMap(({ source, shard, sequence }) => (shard === REQUESTS ? [] : { source, shard, sequence }));
  return blobs.put(
    ERASURES + id,
    pack('erasure', { erasure, atMs, epoch: snapshot.epoch, shards } satisfies StoredErasure),
  );
}

/** Oldest first. */
export async function readErasures(blobs: Blobs): Promise<StoredErasure[]> {
  const stored = await mapConcurrently(await blobs.list(ERASURES), (name) => blobs.get(name));
  return stored
    .flatMap((bytes) => (bytes ? unpack<StoredErasure>('erasure', bytes) : []))
    .sort((a, b) => a.epoch - b.epoch);
}
