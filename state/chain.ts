// Saved state is kept as a chain: a snapshot, and then the deltas since. Checkpoints keep its links in files, and a
// lane's head keeps them in itself or in blobs. The rules for its shape are the same for both, and are here.

export interface Link {
  /** 0 for a snapshot or a single delta. A link of level `n` holds `FAN_IN ** n` deltas. */
  level: number;
  /** The size of the saves in it, before any compression. */
  bytes: number;
}

/** Where links are kept. Reading gives the saves of several links in their order. */
export interface LinkStorage<L extends Link, Save> {
  read(links: readonly L[]): Promise<Save[]>;
  write(saves: Save[], level: number): Promise<L> | L;
}

/** This many links of one level are compacted into one of the next, so that their number grows only as a logarithm. */
const FAN_IN = 8;
/** Below this, a delta would be about as big as the whole. */
const ALWAYS_SNAPSHOT_BYTES = 1024;

export const chainBytes = (chain: readonly Link[]): number => chain.reduce((sum, link) => sum + link.bytes, 0);

/** A new snapshot is due once the deltas outweigh the old one. Saving then costs a constant times what has changed. */
export function needsSnapshot(chain: readonly Link[]): boolean {
  const total = chainBytes(chain);
  return total < ALWAYS_SNAPSHOT_BYTES || total >= 2 * chain[0].bytes;
}

/**
 * The chain with one more delta, which may be the saves of several lanes.
 *
 * If the chain ends in seven links of level 0, the new delta is the eighth, and all eight are written as one link of
 * level 1. If seven links of level 1 come before those, they join in too, and the result has level 2; and so on. The
 * snapshot is never part of it.
 */
export async function withDelta<L extends Link, Save>(
  chain: readonly L[],
  saves: Save[],
  storage: LinkStorage<L, Save>,
): Promise<L[]> {
  const kept = [...chain];
  const compacted: L[] = [];
  let level = 0;
  for (; kept.length >= FAN_IN && kept.slice(1 - FAN_IN).every((link) => link.level === level); level++) {
    compacted.unshift(...kept.splice(1 - FAN_IN));
  }
  return [...kept, await storage.write([...(await storage.read(compacted)), ...saves], level)];
}
