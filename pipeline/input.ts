import type { Signal } from './clock.js';

/**
 * Where a record came from, in a form that is cheap to carry: a file's line as a number, a Kinesis record as
 * `shard:sequence`, and null for the result of a window or a timer.
 */
export type Origin = number | string | null;

const LINES_PER_FILE = 2 ** 40;

/** `file` is a place in the run's list of input files. Consecutive lines have consecutive origins. */
export const fileOrigin = (file: number, line: number): number => file * LINES_PER_FILE + line;
export const streamOrigin = (shard: string, sequence: string): string => `${shard}:${sequence}`;

export type OriginInfo = { file: string; line: number } | { shard: string; sequence: string } | null;

export function describeOrigin(origin: Origin, files: readonly string[]): OriginInfo {
  if (origin === null) return null;
  if (typeof origin === 'number') {
    return { file: files[Math.floor(origin / LINES_PER_FILE)], line: origin % LINES_PER_FILE };
  }
  const colon = origin.lastIndexOf(':');
  return { shard: origin.slice(0, colon), sequence: origin.slice(colon + 1) };
}

/** An origin in words. */
export function placeOf(origin: NonNullable<OriginInfo>): string {
  if ('shard' in origin) return `${origin.shard}, sequence ${origin.sequence}`;
  return origin.file === '-' ? `line ${origin.line} of standard input` : `${origin.file}:${origin.line}`;
}

/** Whole lines of a file as UTF-8 without a BOM. Each ends in LF, except perhaps the file's last. */
export interface LinesChunk {
  kind: 'lines';
  source: number;
  format: 'jsonl' | 'text';
  /** The origin of the first line. */
  origin: number;
  bytes: Uint8Array;
}

/** One raw value: JSON text still to parse, a value already decoded, or text that could not be read and why. */
export type Entry = { origin: number | string; arrivalMs?: number } & (
  | { json: string }
  | { value: unknown }
  | { text: string; unreadable: string }
);

export interface EntriesChunk {
  kind: 'entries';
  source: number;
  /** The input shard. A source's files count as one shard, and name none. */
  shard?: string;
  entries: Entry[];
}

/** Something other than a record that a source's clock must hear of. */
export interface SignalChunk {
  kind: 'signal';
  source: number;
  signal: Signal;
}

/**
 * A piece of the sequenced input; `source` is a place in `Graph.sources`. An epoch is a list of chunks, and
 * results never depend on where chunks or epochs are cut. Chunks are values, so they can be sent and stored.
 */
export type Chunk = LinesChunk | EntriesChunk | SignalChunk;
