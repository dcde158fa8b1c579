import type { KeyId } from '../base/keys.js';
import type { FieldMoves } from './schema.js';

/** What is saved of one key. A key with nothing after it was deleted. An undefined key is addressed to every lane. */
export type Entry = [key: KeyId | undefined, ...content: unknown[]];

/** One named collection of a step's state, as saving and restoring see it. It notes its own changes. */
export interface Part {
  /** Set if each array directly in an entry is one that the user's code never sees, so that it needs no checks. */
  readonly hasOwnArrays?: boolean;
  /** Everything, or what has changed since the last save or restore. */
  entries(all: boolean): Iterable<Entry>;
  /** Forgets the changes so far. Until it is first called nothing is noted, so a run that never saves pays nothing. */
  markSaved(): void;
  /** Applies an entry that `entries` gave, without noting it as a change. */
  restore(entry: Entry, moves: FieldMoves | undefined): void;
}

/** Gives a cell or an item as it is today, when it was stored with other aggregate fields. */
export type Migrate<T> = (stored: T, moves: FieldMoves) => T;
