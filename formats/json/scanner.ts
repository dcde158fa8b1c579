import { type Projection, projectionOf } from '../projection.js';
import { compileLayout, firstStop, type LayoutScan, MAX_EXACT_DIGITS, type Member, stopsIn } from './layout.js';
import { parseJson } from './parse.js';

// These are literals because V8 does not inline constants that were made by destructuring.
const LF = 10;
const CR = 13;
const SPACE = 32;
const QUOTE = 34;
const COMMA = 44;
const MINUS = 45;
const ZERO = 48;
const COLON = 58;
const OPEN_ARRAY = 91;
const BACKSLASH = 92;
const OPEN_OBJECT = 123;
const CLOSE_OBJECT = 125;

/** Returned in place of an offset when a line must be left to `parseJson`. */
const UNUSUAL = -1;
const MAX_DEPTH = 32;
/** After this many lines have matched no layout, a new layout is compiled. The number doubles each time. */
const MISSES_PER_LAYOUT = 16;
const MAX_LAYOUT_MEMBERS = 64;
const MAX_LEAD_BYTES = 256;
const MAX_LAYOUTS = 3;
const CACHED_TEXTS = 4096;
const MAX_CACHED_BYTES = 40;
const ESCAPE = /^(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/;

const isDigit = (byte: number) => byte >= ZERO && byte <= ZERO + 9;

/**
 * Reads a few fields from lines of JSON without building the rest, much faster than `JSON.parse`. It checks
 * the whole line, and gives up on any that is not plainly a valid object, so it never disagrees with `parseJson`.
 */
export class FieldScanner {
  /** The fields of the line last scanned. Where one is not a number, this has NaN and `others` has its value. */
  readonly numbers: Float64Array;
  /** Undefined for a field that the line lacks. */
  readonly others: unknown[];
  readonly #names: Buffer[];
  readonly projection: Projection;
  /** Most lines have the members of an earlier one. The layout that matched last is tried first. */
  readonly #layouts: LayoutScan[] = [];
  #misses = 0;
  #missesAllowed = MISSES_PER_LAYOUT;
  /** Short strings seen before, by hash. Keys repeat, and making a string costs more than comparing one. */
  readonly #texts: string[] = new Array(CACHED_TEXTS).fill('');
  #bytes: Buffer = Buffer.alloc(0);
  #words = new DataView(this.#bytes.buffer, 0, 0);
  #hasEscape = false;

  constructor(fields: readonly string[]) {
    this.#names = fields.map((field) => Buffer.from(field));
    this.numbers = new Float64Array(fields.length);
    this.others = fields.map(() => undefined);
    this.projection = projectionOf(fields);
  }

  /** The same fields, as an object. */
  record(): Record<string, unknown> {
    return this.projection.record(this.numbers, this.others);
  }

  /** `bytes` must be valid UTF-8 and end in LF. The loops here rely on that LF instead of checking the length. */
  open(bytes: Buffer): void {
    this.#bytes = bytes;
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Returns where the next line starts, or -1 when this one must be parsed in full. */
  scan(start: number): number {
    const layouts = this.#layouts;
    for (let at = 0; at < layouts.length; at++) {
      const layout = layouts[at];
      const next = layout(this.#bytes, this.#words, start);
      if (next < 0) continue;
      if (at > 0) [layouts[0], layouts[at]] = [layout, layouts[0]];
      return next;
    }
    return this.#scanAny(start, ++this.#misses > this.#missesAllowed ? [] : undefined);
  }

  /** Given `members`, it lists them there and learns the line's layout. */
  #scanAny(start: number, members: Member[] | undefined): number {
    const bytes = this.#bytes;
    this.numbers.fill(Number.NaN);
    this.others.fill(undefined);
    let at = start;
    for (let opening = OPEN_OBJECT; bytes[at] === opening; opening = COMMA) {
      const name = this.#skipSpace(at + 1);
      this.#hasEscape = false;
      const colon = bytes[name] === QUOTE ? this.#skipString(name) : UNUSUAL;
      if (colon < 0 || this.#hasEscape || bytes[colon] !== COLON) return UNUSUAL;
      const field = this.#fieldNamed(name + 1, colon - name - 2);
      const from = this.#skipSpace(colon + 1);
      members?.push({ lead: bytes.subarray(at, from), field, first: String.fromCharCode(bytes[from]) });
      at = this.#readValue(from, field);
      if (at < 0) return UNUSUAL;
    }
    const close = this.#skipSpace(at);
    const lineFeed = bytes[close + 1] === CR ? close + 2 : close + 1;
    if (at === start || bytes[close] !== CLOSE_OBJECT || bytes[lineFeed] !== LF) return UNUSUAL;
    if (members) this.#learn(members, bytes.subarray(at, lineFeed + 1));
    return lineFeed + 1;
  }

  #learn(members: Member[], ending: Buffer): void {
    this.#misses = 0;
    this.#missesAllowed *= 2;
    const parts = [ending, ...members.map((member) => member.lead)];
    if (members.length > MAX_LAYOUT_MEMBERS || parts.some((part) => part.length > MAX_LEAD_BYTES)) return;
    const { numbers, others } = this;
    const readValue = (start: number, field: number) => this.#readValue(start, field);
    const readText = (from: number, to: number) => this.#text(from, to);
    this.#layouts.unshift(compileLayout(members, ending, { numbers, others, readValue, readText }));
    this.#layouts.splice(MAX_LAYOUTS);
  }

  #readValue(start: number, field: number): number {
    const from = this.#skipSpace(start);
    this.#hasEscape = false;
    const to = this.#skipValue(from, 1);
    if (to < 0 || field < 0) return to;
    const value = this.#value(from, to);
    this.numbers[field] = typeof value === 'number' ? value : Number.NaN;
    this.others[field] = value;
    return to;
  }

  #fieldNamed(start: number, length: number): number {
    for (let field = 0; field < this.#names.length; field++) {
      const name = this.#names[field];
      if (name.length !== length) continue;
      let same = 0;
      while (same < length && name[same] === this.#bytes[start + same]) same++;
      if (same === length) return field;
    }
    return -1;
  }

  #value(from: number, to: number): unknown {
    const bytes = this.#bytes;
    if (bytes[from] === QUOTE && !this.#hasEscape) return this.#text(from + 1, to - 1);
    const digits = bytes[from] === MINUS ? from + 1 : from;
    if (!isDigit(bytes[digits])) return parseJson(bytes.toString('utf8', from, to));
    let whole = 0;
    let scale = 1;
    let at = digits;
    for (; isDigit(bytes[at]); at++) whole = whole * 10 + (bytes[at] - ZERO);
    if (at < to && bytes[at] === 46)
      for (at++; isDigit(bytes[at]); at++, scale *= 10) whole = whole * 10 + (bytes[at] - ZERO);
    // With so few digits both numbers are exact, so their quotient is rounded as a parser would round it.
    if (at < to || to - digits > MAX_EXACT_DIGITS) return parseJson(bytes.toString('latin1', from, to));
    const size = scale === 1 ? whole : whole / scale;
    return digits > from ? -size : size;
  }

  #text(from: number, to: number): string {
    const bytes = this.#bytes;
    if (to - from > MAX_CACHED_BYTES) return bytes.toString('utf8', from, to);
    let hash = 0;
    for (let at = from; at < to; at++) hash = (Math.imul(hash, 31) + bytes[at]) | 0;
    const slot = hash & (CACHED_TEXTS - 1);
    const cached = this.#texts[slot];
    let same = cached.length === to - from ? 0 : Infinity;
    while (same < cached.length && cached.charCodeAt(same) === bytes[from + same]) same++;
    if (same === cached.length) return cached;
    const text = bytes.toString('utf8', from, to);
    // The cache compares characters with bytes, which works only for ASCII.
    if (text.length === to - from) this.#texts[slot] = text;
    return text;
  }

  #skipSpace(start: number): number {
    let at = start;
    while (this.#bytes[at] === SPACE) at++;
    return at;
  }

  #skipString(quote: number): number {
    const bytes = this.#bytes;
    const lastWord = bytes.length - 4;
    for (let at = quote + 1; ; ) {
      for (; at <= lastWord; at += 4) {
        const stops = stopsIn(this.#words.getInt32(at, true));
        if (stops === 0) continue;
        at += firstStop(stops);
        break;
      }
      const byte = bytes[at++];
      if (byte === QUOTE) return at;
      if (byte < SPACE) return UNUSUAL;
      if (byte !== BACKSLASH) continue;
      this.#hasEscape = true;
      if (bytes[at] !== QUOTE && !ESCAPE.test(bytes.toString('latin1', at, at + 5))) return UNUSUAL;
      at++;
    }
  }

  #skipDigits(start: number): number {
    let at = start;
    while (isDigit(this.#bytes[at])) at++;
    return at > start ? at : UNUSUAL;
  }

  #skipValue(start: number, depth: number): number {
    const bytes = this.#bytes;
    const first = bytes[start];
    if (first !== MINUS && !isDigit(first)) return this.#skipOther(start, depth);
    let at = first === MINUS ? start + 1 : start;
    at = bytes[at] === ZERO ? at + 1 : this.#skipDigits(at);
    if (at >= 0 && bytes[at] === 46) at = this.#skipDigits(at + 1);
    if (at < 0 || (bytes[at] | 32) !== 101) return at;
    return this.#skipDigits(bytes[at + 1] === MINUS || bytes[at + 1] === 43 ? at + 2 : at + 1);
  }

  #skipOther(start: number, depth: number): number {
    const bytes = this.#bytes;
    const first = bytes[start];
    if (first === QUOTE) return this.#skipString(start);
    if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) {
      const word = first === 116 ? 'true' : first === 102 ? 'false' : 'null';
      for (let at = 0; at < word.length; at++) if (bytes[start + at] !== word.charCodeAt(at)) return UNUSUAL;
      return start + word.length;
    }
    const close = first + 2;
    let at = this.#skipSpace(start + 1);
    if (bytes[at] === close) return at + 1;
    while (depth < MAX_DEPTH) {
      if (first === OPEN_OBJECT) {
        at = bytes[at] === QUOTE ? this.#skipString(at) : UNUSUAL;
        if (at < 0 || bytes[at] !== COLON) break;
        at = this.#skipSpace(at + 1);
      }
      at = this.#skipValue(at, depth + 1);
      if (at < 0) break;
      at = this.#skipSpace(at);
      if (bytes[at] === close) return at + 1;
      if (bytes[at] !== COMMA) break;
      at = this.#skipSpace(at + 1);
    }
    return UNUSUAL;
  }
}
