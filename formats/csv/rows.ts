import { ByteQueue } from '../byte-queue.js';
import type { Entry } from '../format.js';
import { CR, LF } from '../framing.js';
import { MAX_RECORD_BYTES } from '../limits.js';
import { tooLong, unreadable } from '../unreadable.js';

export const DELIMITERS = ['\t', ';', ',', '|'];

export interface Dialect {
  delimiter: string;
  /** Whether a space follows each delimiter. */
  padded: boolean;
}

/** A row whose quotes are in order, without its line end. The bytes are valid until more are added. */
export interface Row {
  origin: number;
  bytes: Buffer;
}

const [QUOTE, SPACE] = Buffer.from('" ');
/** Bounds how often a line is scanned again when the rows before it keep leaving a quote open. */
const MAX_MULTILINE_CELLS = 256;
export const BAD_QUOTE =
  'a quoted cell is not closed, or text follows its closing quote; write a quote inside it as ""';

/** A `broken` row has a bad quote, and is read to its line end. A `refused` row is too long, and is skipped. */
type State = 'start' | 'bare' | 'quoted' | 'closed' | 'broken' | 'refused';

/**
 * Finds the ends of rows, which a CSV parser cannot do once a quote is wrong. A row with a bad quote costs only its
 * first line: scanning starts again at the second.
 */
export class RowScanner {
  readonly #queue = new ByteQueue();
  readonly #delimiters = new Uint8Array(256);
  #padded = false;
  #state: State = 'start';
  #start = 0;
  #at = 0;
  /** Line ends inside the row so far, and cells that hold one. */
  #breaks = 0;
  #multilineCells = 0;
  #breaksBeforeCell = 0;
  /** Whether the last row ended in CR, so that an LF may still belong to it. */
  #afterCr = false;

  constructor(private origin: number) {
    for (const delimiter of DELIMITERS) this.#delimiters[delimiter.charCodeAt(0)] = 1;
  }

  /** Until this is called, every known delimiter counts. */
  use({ delimiter, padded }: Dialect): void {
    this.#delimiters.fill(0)[delimiter.charCodeAt(0)] = 1;
    this.#padded = padded;
  }

  /** Whether every byte so far belongs to a row that has come out. */
  get isBetweenRows(): boolean {
    return this.#state === 'start' && this.#start === this.#queue.length && !this.#afterCr;
  }

  /** Between rows, counts lines that are read elsewhere. Returns the origin of the first. */
  skip(lines: number): number {
    this.origin += lines;
    return this.origin - lines;
  }

  add(bytes: Buffer): void {
    this.#queue.drop(this.#start);
    this.#at -= this.#start;
    this.#start = 0;
    this.#queue.add(bytes);
  }

  /** What has not come out as a row, as one unreadable entry. */
  abandon(reason: string): Entry {
    return unreadable(this.origin, this.#queue.bytes.subarray(this.#start), reason);
  }

  /** The next row; undefined when it needs more bytes, or there are none after the end. */
  next(ended: boolean): Row | Entry | undefined {
    const { bytes } = this.#queue;
    for (;;) {
      if (this.#afterCr && this.#at < bytes.length) {
        if (bytes[this.#at] === LF) this.#start = ++this.#at;
        this.#afterCr = false;
      }
      const limit = this.#state === 'refused' ? Infinity : this.#start + MAX_RECORD_BYTES + 1;
      const found = this.#scan(bytes, Math.min(bytes.length, limit));
      const row = bytes.subarray(this.#start, this.#at);
      const { origin } = this;
      const state = this.#state;
      if (this.#at === limit && this.#breaks === 0) {
        this.#state = 'refused';
        return tooLong(origin, row);
      }
      if (state === 'refused') this.#start = this.#at;
      const last = ended && row.length > 0 && state !== 'refused';
      if (this.#at === limit || (last && state === 'quoted')) this.#reject();
      else if (!found && !last) return undefined;
      else {
        this.#afterCr = bytes[this.#at] === CR;
        this.origin += this.#breaks + 1;
        this.#restart(found ? this.#at + 1 : this.#at, 'start');
        if (state === 'broken') return unreadable(origin, row, BAD_QUOTE);
        if (state !== 'refused') return { origin, bytes: row };
      }
    }
  }

  /** Moves to the row's line end, and returns whether it found one before `end`. */
  #scan(bytes: Buffer, end: number): boolean {
    for (; this.#at < end; this.#at++) {
      const state = this.#state;
      if (state !== 'start' && state !== 'closed') this.#at = nextSpecial(bytes, this.#at, end, this.#delimiters);
      if (this.#at === end) break;
      const byte = bytes[this.#at];
      if (state === 'quoted') {
        if (byte === QUOTE) this.#state = 'closed';
        else if (byte === CR || (byte === LF && bytes[this.#at - 1] !== CR)) this.#breaks++;
      } else if (byte === LF || byte === CR) return true;
      else if (state === 'broken' || state === 'refused') continue;
      else if (this.#delimiters[byte]) {
        this.#state = 'start';
        if (this.#breaks > this.#breaksBeforeCell && ++this.#multilineCells > MAX_MULTILINE_CELLS) this.#retry();
        this.#breaksBeforeCell = this.#breaks;
      } else if (state === 'bare') continue;
      else if (byte === QUOTE) this.#state = 'quoted';
      else if (state === 'closed') this.#retry();
      else if (byte !== SPACE || !this.#padded) this.#state = 'bare';
    }
    return false;
  }

  /** Rejects the row during a scan. It steps back one byte, because the scan's loop is about to step forward. */
  #retry(): void {
    this.#reject();
    this.#at--;
  }

  #reject(): void {
    this.#restart(this.#start, 'broken');
  }

  #restart(at: number, state: State): void {
    this.#start = this.#at = at;
    this.#state = state;
    this.#breaks = this.#breaksBeforeCell = this.#multilineCells = 0;
  }
}

/** Passes over the inside of a cell, where nearly all bytes are. */
function nextSpecial(bytes: Buffer, from: number, end: number, delimiters: Uint8Array): number {
  let at = from;
  while (at < end && bytes[at] > QUOTE && !delimiters[bytes[at]]) at++;
  return at;
}
