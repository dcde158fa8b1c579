import { encodeState } from '../base/values/codec.js';
import { writeNumber } from '../base/write-number.js';
import type { Entry } from './part.js';

const LF = 10;
const SPACE = 32;
const QUOTE = 34;
const COMMA = 44;
const OPEN_ARRAY = 91;
const BACKSLASH = 92;
const CLOSE_ARRAY = 93;
/** Room for a number, and for the punctuation after it. */
const SPARE_BYTES = 32;
const DECLINED = -1;

/**
 * Writes the lines of a section of saved state. On Lambda every batch saves the keys that it changed, and most entries
 * are a few numbers and names, so those are written straight into bytes. They come out as `encodeState` has them.
 */
export class EntryWriter {
  #bytes = Buffer.allocUnsafeSlow(4096);
  #view = new DataView(this.#bytes.buffer);
  length = 0;

  /** `hasOwnArrays` is the part's. Throws `NotAValue`. */
  add(group: number | undefined, part: string, entry: Entry, hasOwnArrays: boolean): void {
    this.#reserve(this.length, 0);
    const start = (group === undefined ? this.length : writeNumber(this.#view, this.length, group)) + 1;
    this.#bytes[start - 1] = SPACE;
    let end = this.#string(part, start + 1);
    if (end !== DECLINED) end = this.#members(entry, end, hasOwnArrays);
    if (end !== DECLINED) this.#bytes[start] = OPEN_ARRAY;
    else {
      const text = encodeState([part, ...entry]);
      this.#reserve(start, Buffer.byteLength(text));
      end = start + this.#bytes.write(text, start);
    }
    this.#bytes[end] = LF;
    this.length = end + 1;
  }

  /** The lines since the last call. */
  take(): Buffer {
    const lines = Buffer.from(this.#bytes.subarray(0, this.length));
    this.length = 0;
    return lines;
  }

  /** Writes a comma before each member, and then the closing bracket. This and the next return where they stopped. */
  #members(list: readonly unknown[], start: number, mayNest: boolean): number {
    let at = start;
    for (let index = 0; index < list.length; index++) {
      const member = list[index];
      this.#reserve(at, 0);
      this.#bytes[at++] = COMMA;
      const from = at;
      if (typeof member === 'number') at = Object.is(member, -0) ? from : writeNumber(this.#view, from, member);
      else if (typeof member === 'string') at = this.#string(member, from);
      else if (mayNest && Array.isArray(member) && member.length > 0) {
        at = this.#members(member, from, false);
        this.#bytes[from] = OPEN_ARRAY;
      }
      if (at <= from) return DECLINED;
    }
    this.#reserve(at, 0);
    this.#bytes[at] = CLOSE_ARRAY;
    return at + 1;
  }

  #string(text: string, start: number): number {
    this.#reserve(start, text.length);
    const bytes = this.#bytes;
    let at = start;
    bytes[at++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < SPACE || code > 0x7e || code === QUOTE || code === BACKSLASH) return DECLINED;
      bytes[at++] = code;
    }
    bytes[at] = QUOTE;
    return at + 1;
  }

  #reserve(at: number, length: number): void {
    if (at + length + SPARE_BYTES <= this.#bytes.length) return;
    const bytes = Buffer.allocUnsafeSlow(2 * at + length + SPARE_BYTES);
    this.#bytes.copy(bytes, 0, 0, at);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}
