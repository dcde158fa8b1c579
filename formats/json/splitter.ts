import { isUtf8 } from 'node:buffer';
import { ByteQueue } from '../byte-queue.js';
import type { Entry, Framer, Piece } from '../format.js';
import { addAll, CR, LF } from '../framing.js';
import { MAX_RECORD_BYTES } from '../limits.js';
import { NOT_UNICODE, tooLong, unreadable } from '../unreadable.js';
import { isJson } from './parse.js';

// These are literals because V8 does not inline constants that were made by destructuring.
const QUOTE = 0x22;
const OPEN_LIST = 0x5b;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

const byteSet = (pattern: RegExp) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const BLANK = byteSet(/[ \t\r\n]/);
const STARTS_VALUE = byteSet(/[{[]/);
const STRUCTURAL = byteSet(/["\\{}[\]]/);
const FOLLOWS_STRING = byteSet(/[,:}\]]/);

/** Arrays are cut apart only if all values in their group are JSON. This bounds the size of a group. */
const MAX_GROUP_BYTES = 64 * 1024;
/** Long input is split a block at a time, so that a limit on its values is met before they are all in memory. */
export const BLOCK_BYTES = 256 * 1024;
/** How far back from a quote the `}{` between two objects is looked for. */
const MAX_SEAM_BYTES = 256;

/**
 * False only for text that a `JsonSplitter` would leave whole. Every line of JSON Lines is asked, so this looks only at
 * what follows each closing bracket.
 */
export function mayHoldSeveral(text: string): boolean {
  return valueFollows(text, '}') || (text.charCodeAt(0) !== OPEN_OBJECT && valueFollows(text, ']'));
}

function valueFollows(text: string, bracket: string): boolean {
  const last = text.length - 1;
  for (let at = text.indexOf(bracket); at >= 0 && at < last; at = text.indexOf(bracket, at + 1)) {
    let next = at + 1;
    while (next < last && BLANK[text.charCodeAt(next)]) next++;
    if (STARTS_VALUE[text.charCodeAt(next)]) return true;
  }
  return false;
}

/** The values in a text, or the text as it is if it cannot be split. Gives up soon after there are more than `most`. */
export function splitJson(text: string, origin: number, most = Infinity): Entry[] {
  if (!mayHoldSeveral(text)) return [{ origin, json: text }];
  // The text has no line end. The splitter drops one final CR, so one is added to protect any that the text has.
  const line = Buffer.from(`${text}\r`);
  const splitter = new JsonSplitter(origin);
  const pieces: Piece[] = [];
  for (let at = 0; at < line.length && pieces.length <= most; at += BLOCK_BYTES) {
    addAll(pieces, splitter.push(line.subarray(at, at + BLOCK_BYTES)));
  }
  addAll(pieces, splitter.end());
  const entries = pieces.flatMap((piece) => ('count' in piece ? [] : 'part' in piece ? piece.part : piece));
  return entries.length > 1 ? entries : [{ origin, json: text }];
}

/** The values in a text of several lines. Undefined if one is not JSON, or if there are more than `most`. */
export function validValuesIn(text: string, most = Infinity): string[] | undefined {
  const values = splitJson(text, 0, most).map((entry) => ('json' in entry ? entry.json : ''));
  return values.length <= most && values.every(isJson) ? values : undefined;
}

/**
 * Cuts one line, or one stretch of indented JSON, into the values that stand back to back in it. Every byte goes into
 * some entry. All entries but the last come out as parts.
 *
 * Two objects are always cut apart, and their lanes find out whether they are JSON. Arrays are cut apart only if
 * they and their neighbours are all JSON. Numbers and strings never are: a line such as `200 512` is far more likely to
 * come from a file in another format than to be two records.
 */
export class JsonSplitter implements Framer {
  readonly #queue = new ByteQueue();
  readonly #pieces: Piece[] = [];
  /** Offsets in the queue: of the first byte not passed on, of the next to scan, and of the values between them. */
  #start = 0;
  #at = 0;
  #cuts: number[] = [];
  /** What came last outside all brackets and strings. After `junk`, only two objects are cut apart. */
  #last: 'nothing' | 'value' | 'junk' = 'nothing';
  #afterObject = false;
  /** The outermost open bracket. Only brackets of its kind are counted. */
  #opener = 0;
  #depth = 0;
  #inString = false;
  #escaped = false;
  /** Whether the value in progress has been refused for its length. */
  #refused = false;

  constructor(private origin: number) {}

  push(bytes: Buffer): Piece[] {
    if (this.#refused) this.#pass(Math.max(this.#start, this.#at - MAX_SEAM_BYTES));
    const passed = this.#start;
    this.#queue.drop(passed);
    this.#start = 0;
    this.#at -= passed;
    this.#cuts = this.#cuts.map((cut) => cut - passed);
    this.#queue.add(bytes);
    // A quote cannot be judged without the byte after it. A CR may turn out to be part of the line end.
    const final = this.#queue.bytes.at(-1);
    this.#scanTo(this.#queue.length - Number(final === QUOTE || final === CR));
    return this.#pieces.splice(0);
  }

  end(damage?: string): Piece[] {
    const { bytes } = this.#queue;
    if (damage) return [unreadable(this.origin, bytes.subarray(this.#refused ? bytes.length : this.#start), damage)];
    const end = bytes.length - Number(bytes.at(-1) === CR);
    this.#scanTo(end);
    const isEmpty = this.#refused || bytes.toString('utf8', this.#start, end).trim() === '';
    if (!isEmpty) this.#release(end);
    const last = isEmpty ? undefined : this.#pieces.pop();
    // A line is counted by its last piece. If there is no entry left to be that piece, a blank line is used.
    const whole = last && 'part' in last ? last.part : { origin: this.origin, count: 1, bytes: Buffer.of(LF) };
    return [...this.#pieces.splice(0), whole];
  }

  #scanTo(end: number): void {
    const { bytes } = this.#queue;
    while (this.#at < end) {
      this.#scan(bytes, this.#refused ? end : Math.min(end, this.#start + MAX_RECORD_BYTES + 1));
      if (this.#refused || this.#at - this.#start <= MAX_RECORD_BYTES) continue;
      const lastCut = this.#cuts.pop();
      if (lastCut !== undefined) this.#release(lastCut);
      else {
        this.#pieces.push({ part: tooLong(this.origin, bytes.subarray(this.#start)) });
        this.#refused = true;
      }
    }
  }

  /** Stops early at the end of a refused value, because the limit applies again from there. */
  #scan(bytes: Buffer, end: number): void {
    const wasRefused = this.#refused;
    let at = this.#at;
    for (; at < end && this.#refused === wasRefused; at++) {
      // Nearly all bytes are inside a value, where only these few matter.
      if (!this.#escaped && (this.#inString || this.#depth > 0)) {
        while (at < end - 1 && STRUCTURAL[bytes[at]] === 0) at++;
      }
      const byte = bytes[at];
      if (byte === QUOTE && (this.#inString || this.#depth > 0)) this.#recover(bytes, at);
      if (this.#inString) {
        this.#inString = this.#escaped || byte !== QUOTE;
        this.#escaped = !this.#escaped && byte === BACKSLASH;
      } else if (this.#depth === 0) this.#between(bytes, at);
      else if (byte === QUOTE) this.#inString = true;
      else if (byte === this.#opener) this.#depth++;
      else if (byte === this.#opener + 2 && --this.#depth === 0) this.#afterObject = byte === CLOSE_OBJECT;
    }
    this.#at = at;
  }

  /** Takes a byte that is outside all brackets and strings. */
  #between(bytes: Buffer, at: number): void {
    const byte = bytes[at];
    if (BLANK[byte]) return;
    if (byte === OPEN_OBJECT && this.#afterObject) {
      this.#release(at);
      this.#last = 'value';
    } else if (this.#last !== 'junk' && STARTS_VALUE[byte]) {
      if (this.#last === 'value') this.#cut(at);
      this.#last = 'value';
    } else this.#last = 'junk';
    this.#afterObject = byte === CLOSE_OBJECT;
    this.#inString = byte === QUOTE;
    if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      this.#opener = byte;
      this.#depth = 1;
    }
  }

  #cut(at: number): void {
    if (this.#refused || at - this.#start > MAX_GROUP_BYTES) this.#release(at);
    else this.#cuts.push(at);
  }

  /**
   * No valid value has `}{"k` in it, not even in a string. So an object starts there, whatever quotes or brackets a
   * broken one before it has left open.
   */
  #recover(bytes: Buffer, quote: number): void {
    const floor = Math.max(this.#start, quote - MAX_SEAM_BYTES);
    const open = lastFilled(bytes, quote, floor);
    if (open < 0 || bytes[open] !== OPEN_OBJECT) return;
    const close = lastFilled(bytes, open, floor);
    if (close < 0 || bytes[close] !== CLOSE_OBJECT) return;
    if (quote + 1 === bytes.length || BLANK[bytes[quote + 1]] || FOLLOWS_STRING[bytes[quote + 1]]) return;
    this.#release(open);
    this.#last = 'value';
    this.#opener = OPEN_OBJECT;
    this.#depth = 1;
    this.#inString = this.#escaped = false;
  }

  /** Passes on the bytes before `end`: as several values if each is JSON, or else as one. */
  #release(end: number): void {
    if (this.#cuts.length > 0) {
      const ends = [...this.#cuts.splice(0).filter((cut) => cut < end), end];
      const { bytes } = this.#queue;
      const isValue = (to: number, place: number) => isJson(bytes.toString('utf8', ends[place - 1] ?? this.#start, to));
      if (ends.every(isValue)) for (const to of ends.slice(0, -1)) this.#pass(to);
    }
    this.#pass(end);
    this.#refused = false;
  }

  /** The bytes of a refused value are only passed over. */
  #pass(end: number): void {
    const bytes = this.#queue.slice(this.#start, end);
    if (!this.#refused) this.#pieces.push({ part: entryOf(this.origin, bytes) });
    for (let at = bytes.indexOf(LF); at >= 0; at = bytes.indexOf(LF, at + 1)) this.origin++;
    this.#start = end;
  }
}

export const entryOf = (origin: number, bytes: Buffer): Entry =>
  isUtf8(bytes) ? { origin, json: bytes.toString() } : unreadable(origin, bytes, NOT_UNICODE);

/** The last offset before `end` that is not white space, or -1 if there is none from `floor` on. */
function lastFilled(bytes: Buffer, end: number, floor: number): number {
  let at = end - 1;
  while (at >= floor && BLANK[bytes[at]]) at--;
  return at >= floor ? at : -1;
}
