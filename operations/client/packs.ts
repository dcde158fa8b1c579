import { createHash } from 'node:crypto';
import { UsageError } from '../../base/errors.js';
import type { ShardOf } from './shard-map.js';

const MAX_KEY_LENGTH = 256;
const MAX_RECORD_BYTES = 1024 * 1024;
const MAX_REQUEST_BYTES = 5 * 1024 * 1024;
const MAX_REQUEST_RECORDS = 500;
/** A quarter of what a shard takes in a second, so that a throttled shard still finds room for a pack. */
const PACK_BYTES = 256 * 1024;

export interface Line {
  /** Its place in the order of sending. */
  number: number;
  /** Its Kinesis partition key. */
  key: string;
  /** Starts the Kinesis record that holds the line. */
  header: string;
  text: string;
  /** Of the text and its line break. */
  bytes: number;
}

/** Lines that travel as one Kinesis record, under the partition key of the first. */
export interface Pack {
  /** Where all its keys belong. Undefined if that is not known, in which case it has only one key. */
  shard: string | undefined;
  lines: Line[];
  bytes: number;
}

const bytesAlone = ({ key, header, bytes }: Line) => Buffer.byteLength(key) + Buffer.byteLength(header) + bytes;

/** Throws if the line cannot fit in a Kinesis record. A key that Kinesis would refuse is replaced by its hash. */
export function lineOf(number: number, anyKey: string, text: string, header: string): Line {
  const isValid = anyKey !== '' && anyKey.length <= MAX_KEY_LENGTH;
  const key = isValid ? anyKey : createHash('sha256').update(anyKey).digest('hex');
  const line = { number, key, header, text, bytes: Buffer.byteLength(text) + 1 };
  if (bytesAlone(line) <= MAX_RECORD_BYTES) return line;
  throw new UsageError(
    `a record of ${line.bytes} bytes was not sent: Kinesis takes at most ${MAX_RECORD_BYTES} with the key. ` +
      'Store its bulk elsewhere and send a reference.',
  );
}

/**
 * Packs as many of the first lines as fit in one request, with one pack for each shard, or for each key if the shards
 * are not known. It stops at the first line that does not fit, so that no shard is sent lines far ahead of another's.
 */
export function packRequest(lines: readonly Line[], shardOf: ShardOf | undefined): Pack[] {
  const packs = new Map<string, Pack>();
  const shards = new Map<string, string | undefined>();
  let requestBytes = 0;
  for (const line of lines) {
    if (!shards.has(line.key)) shards.set(line.key, shardOf?.(line.key));
    const shard = shards.get(line.key);
    const pack = packs.get(shard ?? line.key);
    requestBytes += pack ? line.bytes : bytesAlone(line);
    if (requestBytes > MAX_REQUEST_BYTES) break;
    if (pack) {
      if (pack.lines[0].header !== line.header || pack.bytes + line.bytes > PACK_BYTES) break;
      pack.lines.push(line);
      pack.bytes += line.bytes;
    } else {
      if (packs.size === MAX_REQUEST_RECORDS) break;
      packs.set(shard ?? line.key, { shard, lines: [line], bytes: bytesAlone(line) });
    }
  }
  return [...packs.values()];
}

export function recordOf({ lines }: Pack): { PartitionKey: string; Data: Buffer } {
  const [{ key, header }] = lines;
  return { PartitionKey: key, Data: Buffer.from(`${header}${lines.map(({ text }) => text).join('\n')}\n`) };
}

export const hasSeveralKeys = (lines: readonly Line[]): boolean => lines.some(({ key }) => key !== lines[0].key);
