import { isAscii, isUtf8 } from 'node:buffer';
import { ByteQueue } from './byte-queue.js';
import type { Entry, Framer, Piece } from './format.js';
import { addAll, CR, frameAll, LF } from './framing.js';
import { MAX_RECORD_BYTES } from './limits.js';
import { countLines } from './scan/lines.js';
import { NOT_UNICODE, tooLong, unreadable } from './unreadable.js';

/** An unfinished line is searched for several values at every push up to this length, and then each time it doubles. */
const ALWAYS_SEARCHED_BYTES = 64 * 1024;
const NO_BYTES = Buffer.alloc(0);

export const withoutLineEnd = (text: string): string => text.replace(/\r?\n$/, '');

/** The lines of a block, without their line ends. */
export function linesOf(bytes: Buffer): string[] {
  const lines = bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8').split('\n');
  if (lines.at(-1) === '') lines.pop();
  return lines.map((line) => (line.charCodeAt(line.length - 1) === CR ? line.slice(0, -1) : line));
}

/** Decodes the pieces of a Kinesis record. Unlike in a file, a final CR that has no LF after it is part of its line. */
export function entriesIn(pieces: Piece[], read: (line: string) => Entry[]): Entry[] {
  return pieces.flatMap((piece) => {
    if (!('bytes' in piece)) return 'part' in piece ? piece.part : piece;
    const lines = withoutLineEnd(piece.bytes.toString()).split(/\r?\n/);
    return lines.flatMap((line) => read(line));
  });
}

/** For a format whose lines may hold several records. The framer that `split` makes is given one line, without its LF. */
type Splitting = { mayHoldSeveral(line: string): boolean; split(origin: number): Framer };

/**
 * Passes on blocks of whole lines. It checks and counts them, but copies only a line that spans two pushes.
 *
 * A whole line that holds several records is left for its lane to split. If such a line cannot be passed on whole,
 * because its end has not arrived or some of it is not UTF-8, it is split here into the same records.
 */
export class LineFramer implements Framer {
  readonly #partial = new ByteQueue();
  #searchedBytes = 0;
  /** Takes the rest of a line that is being split here. */
  #splitter: Framer | undefined;
  /** Whether the line of text in progress has been refused for its length. */
  #refused = false;

  constructor(
    private origin: number,
    private readonly splitting?: Splitting,
  ) {}

  push(bytes: Buffer): Piece[] {
    const pieces: Piece[] = [];
    // Within a slice this short, only the first line can be over the limit.
    for (let at = 0; at < bytes.length; at += MAX_RECORD_BYTES) {
      this.#read(bytes.subarray(at, at + MAX_RECORD_BYTES), pieces);
    }
    return pieces;
  }

  end(damage?: string): Piece[] {
    const pieces: Piece[] = [];
    if (damage) this.#splitter ??= this.#startSplitting(pieces);
    if (this.#splitter) return pieces.concat(this.#splitter.end(damage));
    if (damage) return [unreadable(this.origin, this.#partial.bytes, damage)];
    this.#release(this.#completed(NO_BYTES), pieces);
    return pieces;
  }

  #read(slice: Buffer, pieces: Piece[]): void {
    let bytes = slice;
    const firstLf = bytes.indexOf(LF);
    const head = firstLf < 0 ? bytes : bytes.subarray(0, firstLf);
    if (!this.#refused && this.#partial.length + head.length > MAX_RECORD_BYTES) {
      this.#splitter = this.#startSplitting(pieces);
      if (!this.#splitter) {
        this.#refused = true;
        pieces.push(tooLong(this.origin++, this.#completed(head)));
      }
    }
    if (this.#splitter) addAll(pieces, this.#splitter.push(head));
    if (this.#splitter || this.#refused) {
      if (firstLf < 0) return;
      if (this.#splitter) {
        addAll(pieces, this.#splitter.end());
        this.origin++;
      }
      this.#splitter = undefined;
      this.#refused = false;
      bytes = bytes.subarray(firstLf + 1);
    } else if (firstLf >= 0 && this.#partial.length > 0) {
      this.#release(this.#completed(bytes.subarray(0, firstLf + 1)), pieces);
      bytes = bytes.subarray(firstLf + 1);
    }
    const whole = bytes.lastIndexOf(LF) + 1;
    if (whole > 0) this.#release(bytes.subarray(0, whole), pieces);
    this.#partial.add(bytes.subarray(whole));
    if (this.#seemsToHoldSeveral()) this.#splitter = this.#startSplitting(pieces);
  }

  #seemsToHoldSeveral(): boolean {
    if (!this.splitting) return false;
    const { bytes } = this.#partial;
    if (bytes.length > ALWAYS_SEARCHED_BYTES && bytes.length < 2 * this.#searchedBytes) return false;
    this.#searchedBytes = bytes.length;
    return this.splitting.mayHoldSeveral(bytes.toString('latin1'));
  }

  #startSplitting(pieces: Piece[]): Framer | undefined {
    const splitter = this.splitting?.split(this.origin);
    if (splitter) addAll(pieces, splitter.push(this.#completed(NO_BYTES)));
    return splitter;
  }

  /** The line in progress, completed by `rest`. */
  #completed(rest: Buffer): Buffer {
    const line = Buffer.concat([this.#partial.bytes, rest]);
    this.#partial.drop();
    this.#searchedBytes = 0;
    return line;
  }

  #release(bytes: Buffer, pieces: Piece[]): void {
    this.#pass(isUtf8(bytes) ? bytes : this.#refuseInvalid(bytes, pieces), pieces);
  }

  /** Refuses the lines that are not UTF-8, passes on those before them, and returns those after the last. */
  #refuseInvalid(bytes: Buffer, pieces: Piece[]): Buffer {
    let passed = 0;
    for (let start = 0, next = 0; start < bytes.length; start = next) {
      next = bytes.indexOf(LF, start) + 1 || bytes.length;
      if (isUtf8(bytes.subarray(start, next))) continue;
      this.#pass(bytes.subarray(passed, start), pieces);
      const line = bytes.subarray(start, bytes[next - 1] === LF ? next - 1 : next);
      if (this.splitting) addAll(pieces, frameAll(this.splitting.split(this.origin++), line));
      else pieces.push(unreadable(this.origin++, line.at(-1) === CR ? line.subarray(0, -1) : line, NOT_UNICODE));
      passed = next;
    }
    return bytes.subarray(passed);
  }

  #pass(bytes: Buffer, pieces: Piece[]): void {
    const count = countLines(bytes);
    if (count > 0) pieces.push({ origin: this.origin, count, bytes });
    this.origin += count;
  }
}
