import { gunzipSync } from 'node:zlib';
import { CR, LF } from './framing.js';
import { aggregatedRanges } from './kpl.js';
import { MAX_UNPACKED_LINES } from './limits.js';

const QUOTE = 0x22;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const GZIP_FIRST = 0x1f;
/** Content this short cannot pass the limit on lines and values, so they need not be counted. */
const MAX_PLAIN_BYTES = MAX_UNPACKED_LINES;
/** Wrapped content that has this may be from CloudWatch Logs. */
const LOG_EVENTS = Buffer.from('"logEvents"');

/**
 * Decodes Kinesis records into one block of JSON Lines, for a scanner. It takes a record only if its lines, provided
 * that they are UTF-8, decode to just what `Unpacker` would make of it. One layer of gzip or KPL may be around them.
 */
export class KinesisLines {
  bytes: Buffer;
  /** The offset after the last record that was taken. */
  end = 0;

  constructor(expectedBytes: number) {
    this.bytes = Buffer.allocUnsafeSlow(expectedBytes);
  }

  /** Returns whether it took the record. */
  add(base64: string): boolean {
    this.#reserve(Math.ceil(0.75 * base64.length));
    const start = this.end;
    const end = start + this.bytes.write(base64, start, 'base64');
    if (end - start > MAX_PLAIN_BYTES) return false;
    const first = this.bytes[start];
    if (first === OPEN_OBJECT) return this.#take(end);
    const wrapper = this.bytes.subarray(start, end);
    const isTaken = first === GZIP_FIRST ? this.#addGzipped(wrapper) : this.#addAggregate(wrapper);
    if (!isTaken) this.end = start;
    return isTaken;
  }

  #addGzipped(wrapper: Buffer): boolean {
    let content: Buffer;
    try {
      content = gunzipSync(wrapper, { maxOutputLength: MAX_PLAIN_BYTES });
    } catch {
      return false;
    }
    if (content.includes(LOG_EVENTS)) return false;
    this.#reserve(content.length);
    return this.#take(this.end + content.copy(this.bytes, this.end));
  }

  /** Each part moves towards the front, over the protobuf around it. */
  #addAggregate(wrapper: Buffer): boolean {
    const ranges = aggregatedRanges(wrapper);
    if (!ranges || wrapper.includes(LOG_EVENTS)) return false;
    const start = this.end;
    for (let at = 0; at < ranges.length; at += 2) {
      this.bytes.copyWithin(this.end, start + ranges[at], start + ranges[at + 1]);
      if (!this.#take(this.end + ranges[at + 1] - ranges[at])) return false;
    }
    return true;
  }

  /** Takes the content that lies between the last record and `end`, if it is plain. */
  #take(end: number): boolean {
    const { bytes, end: start } = this;
    // In a file a CR at the very end would belong to the line break. Here it belongs to the line.
    if (end - start < 2 || bytes[start] !== OPEN_OBJECT || bytes[start + 1] !== QUOTE || bytes[end - 1] === CR)
      return false;
    const last = bytes[end - 1] === LF ? end - 1 : end;
    bytes[last] = LF;
    // Several lines could be one value that is spread over them, but not with a whole object on the first.
    const first = bytes.indexOf(LF, start);
    const before = bytes[first - 1] === CR ? first - 2 : first - 1;
    if (first < last && (bytes[before] !== CLOSE_OBJECT || bytes[first + 1] !== OPEN_OBJECT)) return false;
    this.end = last + 1;
    return true;
  }

  /** Makes room for this many bytes and a line break. */
  #reserve(length: number): void {
    if (this.end + length < this.bytes.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * (this.end + length + 1));
    this.bytes.copy(larger, 0, 0, this.end);
    this.bytes = larger;
  }
}
