import type { Entry } from '../pipeline/input.js';
import { ByteQueue } from './byte-queue.js';
import { EXCERPT_BYTES, MAX_RECORD_BYTES, MIB } from './limits.js';
import { escapedText } from './text.js';

export const LF = 0x0a;
export const CR = 0x0d;

/** `count` whole lines of valid UTF-8, left for a lane to parse. */
export interface Lines {
  origin: number;
  count: number;
  bytes: Buffer;
}

/** A record with more to come on its line. The next piece that is no part ends that line, and is counted for it. */
export interface Part {
  part: Entry;
}

export type Piece = Lines | Entry | Part;

/**
 * Cuts a stream of bytes into records. The records never depend on how the bytes were divided among the calls.
 * A decoder keeps no reference to the bytes that it is given, but the `Lines` that it returns may be views of them.
 */
export interface Decoder {
  push(bytes: Buffer): Piece[];
  /** `damage` says why the input stops early. Whatever is unfinished then becomes one unreadable entry. */
  end(damage?: string): Piece[];
}

/** A block may hold more records than a call can take arguments. */
export function addAll(pieces: Piece[], more: readonly Piece[]): void {
  for (const piece of more) pieces.push(piece);
}

export function unreadable(origin: number, bytes: Buffer, reason: string): Entry {
  return { origin, text: escapedText(bytes), unreadable: reason };
}

export function tooLong(origin: number, start: Buffer): Entry {
  const reason = `the record is longer than the limit of ${MAX_RECORD_BYTES / MIB} MiB; only its start is kept here`;
  return unreadable(origin, start.subarray(0, EXCERPT_BYTES), reason);
}

export const NOT_UNICODE =
  'the text is not valid UTF-8 or UTF-16 (the bytes at fault are shown as \\xNN); save it as UTF-8';

/** Holds the first bytes back until `choose` can tell from them which decoder reads the input. */
export function sniffing(choose: (start: Buffer, ended: boolean) => Decoder | undefined): Decoder {
  const held = new ByteQueue();
  let chosen: Decoder | undefined;
  const offer = (ended: boolean) => {
    chosen = choose(held.bytes, ended);
    return chosen?.push(held.bytes) ?? [];
  };
  return {
    push(bytes) {
      if (chosen) return chosen.push(bytes);
      held.add(bytes);
      return offer(false);
    },
    end: (damage) => (chosen ? [] : offer(true)).concat(chosen?.end(damage) ?? []),
  };
}
