import { NAN_BITS } from '../formats/scan/layout.js';

// Packed rows as they are stored. Each number is a varint whose lowest bit tells its kind:
//   0  the rest is the zigzag difference from the last number in its column;
//   1  the rest is a slot's reference plus one, or else 0, and the number's own eight bytes follow.
// A row's first slot holds two integers, which count as two columns. Most rows take a quarter of their size in memory.

const MAX_DIFFERENCE = 2 ** 29;
const RAW = 1;
/** The most that one slot can take. */
const SLOT_BYTES = 10;

function write(bytes: Uint8Array, start: number, varint: number): number {
  let at = start;
  let rest = varint;
  for (; rest > 0x7f; rest >>>= 7) bytes[at++] = rest | 0x80;
  bytes[at] = rest;
  return at + 1;
}

const zigzag = (difference: number) => ((difference << 1) ^ (difference >> 31)) >>> 0;
const unzigzag = (varint: number) => (varint >>> 1) ^ -(varint & 1);

export function packSlots(numbers: Float64Array, width: number): Uint8Array {
  const halves = new Int32Array(numbers.buffer, numbers.byteOffset, 2 * numbers.length);
  const bytes = Buffer.allocUnsafeSlow(SLOT_BYTES * numbers.length);
  const last = new Float64Array(width);
  let at = 0;
  let index = 0;
  let place = 0;
  for (let start = 0; start < numbers.length; start += width) {
    at = write(bytes, at, zigzag(halves[2 * start] - index));
    at = write(bytes, at, zigzag(halves[2 * start + 1] - place));
    index = halves[2 * start];
    place = halves[2 * start + 1];
    for (let column = 1; column < width; column++) {
      const number = numbers[start + column];
      if (Number.isNaN(number)) {
        at = write(bytes, at, 2 * (halves[2 * (start + column)] + 1) + 1);
        continue;
      }
      const difference = (number - last[column]) | 0;
      const isExact = last[column] + difference === number && (number !== 0 || 1 / number > 0);
      if (isExact && Math.abs(difference) < MAX_DIFFERENCE) at = write(bytes, at, zigzag(difference) << 1);
      else at = bytes.writeDoubleLE(number, write(bytes, at, RAW));
      last[column] = number;
    }
  }
  return bytes.subarray(0, at);
}

class VarintReader {
  at = 0;

  constructor(private readonly bytes: Buffer) {}

  read(): number {
    const { bytes } = this;
    let { at } = this;
    let byte = bytes[at++];
    let varint = byte & 0x7f;
    for (let shift = 7; byte > 0x7f; shift += 7) {
      byte = bytes[at++];
      varint |= (byte & 0x7f) << shift;
    }
    this.at = at;
    return varint;
  }
}

export function unpackSlots(bytes: Buffer, rows: number, width: number): Float64Array {
  const numbers = new Float64Array(Buffer.allocUnsafeSlow(8 * rows * width).buffer);
  const halves = new Int32Array(numbers.buffer);
  const last = new Float64Array(width);
  const reader = new VarintReader(bytes);
  let index = 0;
  let place = 0;
  for (let start = 0; start < numbers.length; start += width) {
    halves[2 * start] = index += unzigzag(reader.read());
    halves[2 * start + 1] = place += unzigzag(reader.read());
    for (let column = 1; column < width; column++) {
      const varint = reader.read();
      if ((varint & 1) === 0) numbers[start + column] = last[column] += unzigzag(varint >>> 1);
      else if (varint === RAW) {
        numbers[start + column] = last[column] = bytes.readDoubleLE(reader.at);
        reader.at += 8;
      } else {
        halves[2 * (start + column)] = (varint >>> 1) - 1;
        halves[2 * (start + column) + 1] = NAN_BITS;
      }
    }
  }
  return numbers;
}
