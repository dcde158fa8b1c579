import { ByteQueue } from '../byte-queue.js';
import type { Framer, Piece } from '../format.js';
import { addAll, LF, sniffing } from '../framing.js';
import { MAX_RECORD_BYTES } from '../limits.js';
import { LineFramer } from '../lines.js';
import { tooLong, unreadable } from '../unreadable.js';
import { entryOf, JsonSplitter, mayHoldSeveral } from './splitter.js';

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
const SPACE = 0x20;
const SNIFFED_BYTES = 4096;

/** JSON Lines never starts with a bracket alone on a line, or with a brace alone above an indented key. */
export const INDENTED = /^\s*(\[[ \t]*[\r\n]|\{[ \t\r]*\n[ \t]+")/;

export const jsonLinesFramer = (origin: number): Framer =>
  new LineFramer(origin, { mayHoldSeveral, split: (at) => new JsonSplitter(at) });

/**
 * Reads JSON Lines, unless the input starts as an indented array or object does. With `anyArray`, as for a `.json`
 * file, an array on one line is a list of records too.
 */
export function jsonFramer(origin: number, anyArray: boolean): Framer {
  return sniffing((start, ended) => {
    const text = start.toString('latin1', 0, SNIFFED_BYTES);
    if (INDENTED.test(text) || (anyArray && /^\s*\[/.test(text))) return new DocumentFramer(origin);
    const tooSoon = !ended && start.length < SNIFFED_BYTES && /^\s*([[{]\s*)?$/.test(text);
    return tooSoon ? undefined : jsonLinesFramer(origin);
  });
}

/** Finds where each record starts and ends by its brackets alone. Whether it is JSON is for its lane to find out. */
class DocumentFramer implements Framer {
  readonly #partial = new ByteQueue();
  #inList = false;
  /** The origin of the record in progress. */
  #record: number | undefined;
  /** Takes the record in progress if that is outside any array, where it may turn out to be several. */
  #splitter: JsonSplitter | undefined;
  #refused = false;
  #depth = 0;
  #inString = false;
  #escaped = false;

  constructor(private origin: number) {}

  push(bytes: Buffer): Piece[] {
    const pieces: Piece[] = [];
    let start = 0;
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === LF) this.origin++;
      if (this.#record === undefined && this.#starts(byte)) {
        this.#record = this.origin;
        if (!this.#inList) this.#splitter = new JsonSplitter(this.origin);
        start = at;
      }
      if (this.#record === undefined || !this.#ends(byte)) continue;
      this.#hold(bytes.subarray(start, at), pieces);
      this.#finish(pieces);
      if (byte === CLOSE_LIST) this.#inList = false;
    }
    this.#hold(bytes.subarray(start), pieces);
    return pieces;
  }

  end(damage?: string): Piece[] {
    if (damage)
      return this.#splitter?.end(damage) ?? [unreadable(this.#record ?? this.origin, this.#partial.bytes, damage)];
    if (this.#inList) return this.end('the file ends before its JSON array is closed');
    const pieces: Piece[] = [];
    this.#finish(pieces);
    return pieces;
  }

  /** Takes a byte between records, and returns whether a record starts with it. */
  #starts(byte: number): boolean {
    if (byte !== (this.#inList ? CLOSE_LIST : OPEN_LIST)) return byte > SPACE ? byte !== COMMA : !isBlank(byte);
    this.#inList = !this.#inList;
    return false;
  }

  /** Takes the next byte of a record, and returns whether the record ended just before it. */
  #ends(byte: number): boolean {
    if (this.#inString) {
      // JSON has no line break in a string, so one broken string does not take the rest of the file with it.
      this.#inString = byte !== LF && (this.#escaped || byte !== QUOTE);
      this.#escaped = this.#inString && !this.#escaped && byte === BACKSLASH;
    } else if (byte === QUOTE) this.#inString = true;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) this.#depth++;
    else if (this.#depth === 0) return byte === COMMA || byte === LF || (this.#inList && byte === CLOSE_LIST);
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.#depth--;
    return false;
  }

  #hold(bytes: Buffer, pieces: Piece[]): void {
    if (this.#splitter) addAll(pieces, this.#splitter.push(bytes));
    if (this.#splitter || this.#record === undefined || this.#refused) return;
    this.#partial.add(bytes.subarray(0, MAX_RECORD_BYTES + 1 - this.#partial.length));
    if (this.#partial.length <= MAX_RECORD_BYTES) return;
    pieces.push(tooLong(this.#record, this.#partial.bytes));
    this.#partial.drop();
    this.#refused = true;
  }

  #finish(pieces: Piece[]): void {
    if (this.#splitter) addAll(pieces, this.#splitter.end());
    else if (this.#record !== undefined && !this.#refused) pieces.push(entryOf(this.#record, this.#partial.bytes));
    this.#splitter = undefined;
    this.#partial.drop();
    this.#record = undefined;
    this.#refused = false;
  }
}

const isBlank = (byte: number) => byte === SPACE || byte === LF || byte === 0x0d || byte === 0x09;
