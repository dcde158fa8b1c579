import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { inGroupsOf } from '../../dist/base/batching.js';
import { START_MS } from '../harness/cache.js';

// The package's types leave this class out.
const { RecordAggregator } = createRequire(import.meta.url)('aws-kinesis-agg');

/** How producers put lines into one Kinesis record. */
export const PACKINGS = {
  single: { lines: 1, pack: ([line]: string[]) => Buffer.from(line) },
  lines: { lines: 100, pack: (lines: string[]) => Buffer.from(`${lines.join('\n')}\n`) },
  kpl: {
    lines: 100,
    pack(lines: string[]): Buffer {
      const aggregator = new RecordAggregator();
      for (const [at, line] of lines.entries())
        aggregator.addUserRecord({ partitionKey: String(at), data: Buffer.from(line) });
      return aggregator.build().data;
    },
  },
};

export type Packing = keyof typeof PACKINGS;

/** Lambda's limits on one event. */
const MAX_EVENT_RECORDS = 10_000;
const MAX_EVENT_BYTES = 6e6;
const ACCOUNT = '123456789012';
/** Later than every event time in the input, so that none is ahead of its arrival. */
const FIRST_ARRIVAL_MS = START_MS + 3_600_000;

let puts = 0;

/** As in real ones, which have 56 digits, about the last 26 look random from one record to the next. */
function nextSequence(): string {
  const noise = BigInt(`0x${createHash('md5').update(String(puts)).digest('hex')}`) % 10n ** 24n;
  return String(49_590_338_271n * 10n ** 45n + BigInt(++puts) * 10n ** 24n + noise);
}

/** One record of an event, as JSON with every field that Lambda sends. */
export function eventRecord(stream: string, shard: number, data: Uint8Array): string {
  const sequenceNumber = nextSequence();
  return JSON.stringify({
    kinesis: {
      kinesisSchemaVersion: '1.0',
      partitionKey: String(puts % 10_000),
      sequenceNumber,
      data: Buffer.from(data).toString('base64'),
      approximateArrivalTimestamp: (FIRST_ARRIVAL_MS + puts) / 1000,
    },
    eventSource: 'aws:kinesis',
    eventVersion: '1.0',
    eventID: `shardId-${String(shard).padStart(12, '0')}:${sequenceNumber}`,
    eventName: 'aws:kinesis:record',
    invokeIdentityArn: `arn:aws:iam::${ACCOUNT}:role/function`,
    awsRegion: 'us-east-1',
    eventSourceARN: `arn:aws:kinesis:us-east-1:${ACCOUNT}:stream/${stream}`,
  });
}

export const eventOf = (records: string[]): Buffer => Buffer.from(`{"Records":[${records.join()}]}`);

/** The file's lines as the events of a shard with a backlog, each as full as Lambda makes it. */
export function inputEvents(file: string, packing: Packing, stream: string): Buffer[] {
  const { lines, pack } = PACKINGS[packing];
  const events: Buffer[] = [];
  let records: string[] = [];
  let bytes = 0;
  for (const group of inGroupsOf(lines, readFileSync(file, 'utf8').trimEnd().split('\n'))) {
    const record = eventRecord(stream, 0, pack(group));
    if (records.length === MAX_EVENT_RECORDS || bytes + record.length > MAX_EVENT_BYTES) {
      events.push(eventOf(records));
      [records, bytes] = [[], 0];
    }
    records.push(record);
    bytes += record.length + 1;
  }
  return [...events, eventOf(records)];
}
