import { createHash } from 'node:crypto';

// A KPL aggregate is four magic bytes, a protobuf message and the message's MD5.
const MAGIC = 0xf3899ac2;
const MAGIC_BYTES = 4;
const MD5_BYTES = 16;
// Protobuf tags: a field's number and its wire type. The first three are the aggregate's, and the others a record's.
const PARTITION_KEY = 0x0a;
const HASH_KEY = 0x12;
const RECORD = 0x1a;
const PARTITION_KEY_INDEX = 0x08;
const HASH_KEY_INDEX = 0x10;
const DATA = 0x1a;

/**
 * The start and the end of each record's data in a KPL aggregate. This reads only what the KPL itself writes, without
 * making an object for each record. It is undefined for anything else, which is then for AWS's library to judge.
 */
export function aggregatedRanges(bytes: Buffer): number[] | undefined {
  const end = bytes.length - MD5_BYTES;
  if (end < MAGIC_BYTES || bytes.readUInt32BE(0) !== MAGIC) return undefined;
  if (!createHash('md5').update(bytes.subarray(MAGIC_BYTES, end)).digest().equals(bytes.subarray(end)))
    return undefined;
  let at = MAGIC_BYTES;
  /** Infinity if it has more than three bytes, which nothing in a Kinesis record needs. */
  const varint = () => {
    for (let value = 0, shift = 0; shift < 21; shift += 7) {
      value |= (bytes[at] & 0x7f) << shift;
      if (bytes[at++] < 0x80) return value;
    }
    return Infinity;
  };
  const ranges: number[] = [];
  while (at < end) {
    const tag = bytes[at++];
    const fieldEnd = varint() + at;
    if (tag === RECORD) {
      if (bytes[at++] !== PARTITION_KEY_INDEX || varint() === Infinity) return undefined;
      if (bytes[at] === HASH_KEY_INDEX) {
        at++;
        if (varint() === Infinity) return undefined;
      }
      if (bytes[at++] !== DATA || varint() + at !== fieldEnd) return undefined;
      ranges.push(at, fieldEnd);
    } else if (tag !== PARTITION_KEY && tag !== HASH_KEY) return undefined;
    at = fieldEnd;
  }
  return at === end ? ranges : undefined;
}
