import type { Chunk } from '../../pipeline/input.js';

/** JSON lines for the sinks, by name, and for the dead letters. */
export interface Results {
  outputs: { sink: string; bytes: Uint8Array }[];
  deadLetters: Uint8Array | undefined;
}

/** Where an engine's results go. It waits for each write before the next. */
export type Write = (results: Results) => Promise<void>;

/** Turns the sequenced input into results. Once it has failed, `feed` and `drain` throw that failure. */
export interface Engine {
  /** The last epoch fed. */
  readonly epoch: number;
  /** Resolves when the state that it starts from has been read and migrated. Nothing may be fed before. */
  restore(): Promise<void>;
  /** How many records it would like in the next epoch. */
  readonly targetRecords: number;
  /** Starts an epoch, and resolves when there is room for another. */
  feed(chunks: Chunk[]): Promise<void>;
  /** Resolves when all that was fed has been written and counted. */
  drain(): Promise<void>;
  /** After `drain`: all its state, as saves of bounded size. */
  saveInParts(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  close(): Promise<void>;
}
