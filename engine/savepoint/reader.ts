import { crc32 } from 'node:zlib';
import { messageOf, UsageError } from '../../base/errors.js';
import type { SavedClocks } from '../clocks.js';
import { type GroupRange, isPieceName, MANIFEST, type Manifest, type Piece, unpackManifest } from './manifest.js';
import type { SavepointStorage } from './storage.js';

export const unusable = (location: string, why: string): UsageError =>
  new UsageError(`Cannot use the savepoint ${location}: ${why}`);

/** A savepoint whose manifest has been checked. Its pieces are read, and checked, one at a time. */
export class Savepoint {
  private constructor(
    readonly storage: SavepointStorage,
    readonly manifest: Manifest,
  ) {}

  /** Throws a `UsageError` if there is none, or if its manifest is damaged or newer. */
  static async open(storage: SavepointStorage): Promise<Savepoint> {
    const bytes = await storage.read(MANIFEST);
    if (!bytes) {
      const why = (await storage.list()).some(isPieceName)
        ? 'it has no manifest, so it was never finished or is damaged. Take it again.'
        : 'there is no savepoint there. Check the path.';
      throw unusable(storage.location, why);
    }
    try {
      return new Savepoint(storage, unpackManifest(bytes));
    } catch (error) {
      throw unusable(storage.location, messageOf(error));
    }
  }

  async read(piece: Piece): Promise<Uint8Array> {
    const bytes = await this.storage.read(piece.name);
    if (bytes?.length === piece.bytes && crc32(bytes) === piece.crc32) return bytes;
    const what = bytes ? 'fails its checksum' : 'is missing';
    throw unusable(this.storage.location, `it is damaged: ${piece.name} ${what}. Use another copy, or take it again.`);
  }

  /** Reads every piece, and throws if one is damaged. */
  async verify(): Promise<void> {
    for (const piece of this.manifest.pieces) await this.read(piece);
  }

  /** The pieces that may hold keys of a step whose groups, when they are routed by these fields, are in the range. */
  piecesOf(step: string, routedBy: readonly string[], [first, last]: GroupRange): Piece[] {
    return this.manifest.pieces.filter(({ step: place, groups }) => {
      const header = this.manifest.steps[place];
      if (header.name !== step) return false;
      const groupsHold = 'routedBy' in header && JSON.stringify(header.routedBy) === JSON.stringify(routedBy);
      return !groupsHold || (groups[0] <= last && groups[1] >= first);
    });
  }

  /** Each clock keeps its time. It forgets its shards, which would hold it back for ever, and when they fell silent. */
  get clocksForOtherInput(): SavedClocks {
    const { sources, steps } = this.manifest.clocks;
    const kept = [...sources].map(
      ([name, { now, highest }]) => [name, { now, highest, shards: new Map(), quietSinceMs: -Infinity }] as const,
    );
    return { sources: new Map(kept), steps };
  }
}
