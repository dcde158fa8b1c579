import { isUtf8 } from 'node:buffer';
import { ByteQueue } from './byte-queue.js';
import { CR, type Decoder, LF, NOT_UNICODE, type Piece, tooLong, unreadable } from './decoder.js';
import { MAX_RECORD_BYTES } from './limits.js';

/** Counts a last line that has no LF too. */
export function countLines(bytes: Buffer): number {
  let count = 0;
  for (let at = 0; at < bytes.length; count++) at = bytes.indexOf(LF, at) + 1 || bytes.length;
  return count;
}

/** Passes on runs of whole lines. It checks and counts them but copies only a line that spans two blocks. */
export class LineDecoder implements Decoder {
  readonly #partial = new ByteQueue();
  /** Whether the line in progress has been refused for its length. */
  #refused = false;

  constructor(private origin: number) {}

  push(bytes: Buffer): Piece[] {
    const pieces: Piece[] = [];
    // Within a slice this short, only the first line can be over the limit.
    for (let at = 0; at < bytes.length; at += MAX_RECORD_BYTES) {
      this.#read(bytes.subarray(at, at + MAX_RECORD_BYTES), pieces);
    }
    return pieces;
  }

  end(damage?: string): Piece[] {
    if (damage) return [unreadable(this.origin, this.#partial.bytes, damage)];
    const pieces: Piece[] = [];
    this.#release(this.#completed(Buffer.alloc(0)), pieces);
    return pieces;
  }

  #read(slice: Buffer, pieces: Piece[]): void {
    let bytes = slice;
    const firstLf = bytes.indexOf(LF);
    if (!this.#refused && this.#partial.length + (firstLf < 0 ? bytes.length : firstLf) > MAX_RECORD_BYTES) {
      this.#refused = true;
      pieces.push(tooLong(this.origin++, Buffer.concat([this.#partial.bytes, bytes], MAX_RECORD_BYTES)));
      this.#partial.drop();
    }
    if (this.#refused) {
      if (firstLf < 0) return;
      this.#refused = false;
      bytes = bytes.subarray(firstLf + 1);
    } else if (firstLf >= 0 && this.#partial.length > 0) {
      this.#release(this.#completed(bytes.subarray(0, firstLf + 1)), pieces);
      bytes = bytes.subarray(firstLf + 1);
    }
    const whole = bytes.lastIndexOf(LF) + 1;
    if (whole > 0) this.#release(bytes.subarray(0, whole), pieces);
    this.#partial.add(bytes.subarray(whole));
  }

  /** The line in progress, completed by `rest`. */
  #completed(rest: Buffer): Buffer {
    const line = Buffer.concat([this.#partial.bytes, rest]);
    this.#partial.drop();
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
      let end = bytes[next - 1] === LF ? next - 1 : next;
      if (bytes[end - 1] === CR) end--;
      pieces.push(unreadable(this.origin++, bytes.subarray(start, end), NOT_UNICODE));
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
