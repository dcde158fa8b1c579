import { RunError } from '../../pipeline/errors.js';
import type { Lane } from '../lane/lane.js';
import type { Bulk, Ref } from './bulk.js';
import { mapConcurrently } from './concurrent.js';
import { pack, unpack } from './container.js';

/** Part of a lane's saved state. The first piece of a chain is a snapshot, and the rest are runs of deltas. */
export interface StatePiece {
  ref: Ref;
  /** The head version of its last save. */
  version: number;
  /** It holds `FOLD ** level` deltas. */
  level: number;
  /** Before compression. */
  bytes: number;
}

type Saves = { version: number; bytes: Uint8Array }[];

/** This many pieces of one level are joined into one, so that a head stays small however long its chain is. */
const FOLD = 8;
/** Below this, a delta would be about as big as the whole. */
const ALWAYS_SNAPSHOT_BYTES = 1024;

export const chainBytes = (chain: readonly StatePiece[]): number => chain.reduce((sum, piece) => sum + piece.bytes, 0);

const pieceOf = (saves: Saves, level: number): StatePiece => ({
  ref: pack('state', saves),
  version: saves[saves.length - 1].version,
  level,
  bytes: saves.reduce((sum, save) => sum + save.bytes.length, 0),
});

async function loadSaves(bulk: Bulk, pieces: readonly StatePiece[]): Promise<Saves> {
  const loaded = await mapConcurrently(pieces, (piece) => bulk.load(piece.ref));
  return loaded.flatMap((bytes) => unpack<Saves>('state', bytes));
}

/** Applies the saves that came after head version `since`. */
export async function restoreChain(lane: Lane, bulk: Bulk, chain: readonly StatePiece[], since = 0): Promise<void> {
  const pieces = chain.filter((piece) => piece.version > since);
  for (const save of await loadSaves(bulk, pieces)) if (save.version > since) lane.restore(save.bytes);
}

export function snapshotOf(lane: Lane, version: number): StatePiece[] {
  const bytes = lane.save(true);
  return bytes ? [pieceOf([{ version, bytes }], 0)] : [];
}

export function tooMuchState(chain: readonly StatePiece[], maxBytes: number): RunError {
  return new RunError(
    `one lane's state takes ${chainBytes(chain)} bytes when saved, and the limit is ${maxBytes}. Give the function ` +
      'more memory, or spread the state over more lanes with "shardline upgrade". The records wait in the stream.',
  );
}

/** The chain with the lane's changes added, or a new snapshot once the deltas outweigh the old one or the limit. */
export async function extendChain(
  lane: Lane,
  bulk: Bulk,
  chain: readonly StatePiece[],
  version: number,
  maxBytes: number,
): Promise<StatePiece[]> {
  const total = chainBytes(chain);
  if (lane.migrationNotes || total < ALWAYS_SNAPSHOT_BYTES || total >= 2 * chain[0].bytes)
    return snapshotOf(lane, version);
  const bytes = lane.save(false);
  if (!bytes) return [...chain];
  if (total + bytes.length > maxBytes) return snapshotOf(lane, version);

  // Like a carry in counting: a full run of the lowest level may complete a run of the next.
  let kept = chain.length;
  let level = 0;
  while (kept >= FOLD && chain.slice(kept - FOLD + 1, kept).every((piece) => piece.level === level)) {
    kept -= FOLD - 1;
    level++;
  }
  const folded = await loadSaves(bulk, chain.slice(kept));
  return [...chain.slice(0, kept), pieceOf([...folded, { version, bytes }], level)];
}
