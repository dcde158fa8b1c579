import { crc32 } from 'node:zlib';
import { bufferOf } from './bytes.js';
import { messageOf, RunError } from './errors.js';
import { decodeValue, encodeValue } from './values/codec.js';

/*
 * The envelope of parcels, saved state and checkpoints:
 *   a byte naming the format, a byte for its version, then as 32-bit little-endian numbers the CRC-32 of all that
 *   follows, the number of sections and each one's length; then the sections. The first is the header, a value.
 */
const FIXED_BYTES = 10;

/** The checksum is seeded with the version less one, so that damage to the version byte is detected too. */
const checksumOf = (bytes: Uint8Array) => crc32(bytes.subarray(6), bytes[1] - 1);

export interface SectionFormat {
  /** As error messages call it. */
  name: string;
  letter: string;
  version: number;
}

export type Section = string | Uint8Array | Uint32Array | Float64Array;

/** The result has a buffer of its own, so it can be transferred. `isStored` adds the checksum. */
export function packSections(
  format: SectionFormat,
  header: unknown,
  rest: readonly Section[],
  isStored: boolean,
): Uint8Array {
  const sections = [encodeValue(header), ...rest];
  const lengths = sections.map((section) => Buffer.byteLength(section));
  let offset = FIXED_BYTES + 4 * sections.length;
  const bytes = Buffer.allocUnsafeSlow(lengths.reduce((sum, length) => sum + length, offset));
  bytes[0] = format.letter.charCodeAt(0);
  bytes[1] = format.version;
  bytes.writeUInt32LE(sections.length, 6);
  sections.forEach((section, at) => {
    bytes.writeUInt32LE(lengths[at], FIXED_BYTES + 4 * at);
    if (typeof section !== 'string') bytes.set(new Uint8Array(section.buffer, section.byteOffset, lengths[at]), offset);
    else bytes.write(section, offset, section.length === lengths[at] ? 'latin1' : 'utf8');
    offset += lengths[at];
  });
  bytes.writeUInt32LE(isStored ? checksumOf(bytes) : 0, 2);
  return bytes;
}

/** Hands out sections in the order they were packed. */
export class SectionReader {
  readonly #bytes: Buffer;
  readonly #count: number;
  #taken = 0;
  #offset: number;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#count = bytes.readUInt32LE(6);
    this.#offset = FIXED_BYTES + 4 * this.#count;
  }

  bytes(): Buffer {
    if (this.#taken === this.#count) throw new RangeError('a section is missing');
    const start = this.#offset;
    this.#offset += this.#bytes.readUInt32LE(FIXED_BYTES + 4 * this.#taken++);
    if (this.#offset > this.#bytes.length) throw new RangeError('it is cut short');
    return this.#bytes.subarray(start, this.#offset);
  }

  text(): string {
    return this.bytes().toString();
  }

  // Copied, because a section need not be aligned.
  uint32s(): Uint32Array {
    return new Uint32Array(new Uint8Array(this.bytes()).buffer);
  }

  float64s(): Float64Array {
    return new Float64Array(new Uint8Array(this.bytes()).buffer);
  }
}

/** Runs `read` on checked bytes. Damage and newer versions are `RunError`s that say so. */
export function readSections<Header, Result>(
  format: SectionFormat,
  given: Uint8Array,
  isStored: boolean,
  read: (header: Header, sections: SectionReader) => Result,
): Result {
  const bytes = bufferOf(given);
  try {
    if (bytes.length < FIXED_BYTES || bytes[0] !== format.letter.charCodeAt(0))
      throw new Error('it does not start as one');
    if (bytes[1] > format.version) {
      throw new RunError(
        `${format.name} has format version ${bytes[1]}, and this Shardline reads up to ${format.version}. ` +
          'A newer release wrote it: upgrade the shardline package.',
      );
    }
    if (bytes[1] === 0 || (isStored && bytes.readUInt32LE(2) !== checksumOf(bytes)))
      throw new Error('its checksum is wrong');
    const sections = new SectionReader(bytes);
    return read(decodeValue(sections.text()) as Header, sections);
  } catch (error) {
    throw error instanceof RunError ? error : new RunError(`${format.name} is damaged: ${messageOf(error)}.`);
  }
}
