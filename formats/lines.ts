import { isUtf8 } from 'node:buffer';
import { ByteQueue } from './byte-queue.js';
import { addAll, CR, type Decoder, LF, NOT_UNICODE, type Piece, tooLong, unreadable } from './decoder.js';
import { JsonSplitter, mayHoldSeveral, splitLine } from './json/splitter.js';
import { MAX_RECORD_BYTES } from './limits.js';

/** An unfinished line is searched for several values at every block up to this length, and then each time it doubles. */
const ALWAYS_SEARCHED_BYTES = 64 * 1024;
const NO_BYTES = Buffer.alloc(0);

/** Counts a last line that has no LF too. */
export function countLines(bytes: Buffer): number {
  let count = 0;
  for (let at = 0; at < bytes.length; count++) at = bytes.indexOf(LF, at) + 1 || bytes.length;
  return count;
}

/**
 * Passes on runs of whole lines. It checks and counts them but copies only a line that spans two blocks.
 *
 * A whole line of JSON that holds several values is left for its lane to split. One that cannot be passed on whole,
 * because its end is not in sight or some of it is not UTF-8, is split here into the same records.
 */
export class LineDecoder implements Decoder {
  readonly #partial = new ByteQueue();
  #searchedBytes = 0;
  /** Takes the rest of a line of JSON that is being split here. */
  #splitter: JsonSplitter | undefined;
  /** Whether the line of text in progress has been refused for its length. */
  #refused = false;

  constructor(
    private origin: number,
    private readonly format: 'jsonl' | 'text' = 'text',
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
    if (damage && this.format === 'jsonl') this.#splitter ??= this.#startSplitting(pieces);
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
      if (this.format === 'jsonl') this.#splitter = this.#startSplitting(pieces);
      else {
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
    if (this.format === 'jsonl' && this.#seemsToHoldSeveral()) this.#splitter = this.#startSplitting(pieces);
  }

  #seemsToHoldSeveral(): boolean {
    const { bytes } = this.#partial;
    if (bytes.length > ALWAYS_SEARCHED_BYTES && bytes.length < 2 * this.#searchedBytes) return false;
    this.#searchedBytes = bytes.length;
    return mayHoldSeveral(bytes.toString('latin1'));
  }

  #startSplitting(pieces: Piece[]): JsonSplitter {
    const splitter = new JsonSplitter(this.origin);
    addAll(pieces, splitter.push(this.#completed(NO_BYTES)));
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

  /** Returns the lines after the last invalid one. */
  #refuseInvalid(bytes: Buffer, pieces: Piece[]): Buffer {
    let passed = 0;
    for (let start = 0, next = 0; start < bytes.length; start = next) {
      next = bytes.indexOf(LF, start) + 1 || bytes.length;
      if (isUtf8(bytes.subarray(start, next))) continue;
      this.#pass(bytes.subarray(passed, start), pieces);
      const line = bytes.subarray(start, bytes[next - 1] === LF ? next - 1 : next);
      if (this.format === 'jsonl') addAll(pieces, splitLine(this.origin++, line));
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
