import { setTimeout as sleep } from 'node:timers/promises';
import {
  GetRecordsCommand,
  GetShardIteratorCommand,
  type GetShardIteratorInput,
  type KinesisClient,
  ListShardsCommand,
  PutRecordsCommand,
} from '@aws-sdk/client-kinesis';
import type { Clients } from '../aws/clients.js';
import type { Partitions, Shard } from '../connector.js';
import { streamAddress } from './address.js';

export interface OutgoingRecord {
  data: Uint8Array;
  partitionKey: string;
  /** A decimal `ExplicitHashKey`. */
  hashKey?: string;
}

export interface StreamWriter {
  /** One `PutRecords`, within its limits. Returns the indexes in `records` of those that were not stored. */
  put(records: OutgoingRecord[]): Promise<number[]>;
}

/** A long silence in a shard reads as many empty pages. */
const MAX_PAGES = 40;
/** Leaves the shard's five reads a second mostly to Lambda's own poller. */
const PAGE_PAUSE_MS = 250;
/** Arrival times can go backwards, and our clock is not the service's. */
const ARRIVAL_SLACK_MS = 60_000;

type Start = Pick<GetShardIteratorInput, 'ShardIteratorType' | 'StartingSequenceNumber' | 'Timestamp'>;

/** `stream` is a name or an ARN. */
export function kinesisStream(clients: Pick<Clients, 'kinesis'>, stream: string): StreamWriter & Partitions {
  return {
    async put(records) {
      const { Records: results = [] } = await clients.kinesis.send(
        new PutRecordsCommand({
          ...streamAddress(stream),
          Records: records.map((it) => ({ Data: it.data, PartitionKey: it.partitionKey, ExplicitHashKey: it.hashKey })),
        }),
      );
      // A partial failure is a successful response.
      return records.flatMap((_, index) => (results[index]?.SequenceNumber ? [] : [index]));
    },

    listShards: () => listShards(clients.kinesis, stream),

    async isReadToEnd(shard, after, quietAtMs) {
      const search = (start: Start, pages: number) =>
        endsAt(clients.kinesis, { ...streamAddress(stream), ShardId: shard, ...start }, after, pages);
      const start: Start =
        after === null
          ? { ShardIteratorType: 'TRIM_HORIZON' }
          : { ShardIteratorType: 'AFTER_SEQUENCE_NUMBER', StartingSequenceNumber: after };
      if (quietAtMs === undefined) return search(start, MAX_PAGES);
      const recently: Start = { ShardIteratorType: 'AT_TIMESTAMP', Timestamp: new Date(quietAtMs - ARRIVAL_SLACK_MS) };
      return (await search(start, 1)) ?? search(recently, MAX_PAGES);
    },
  };
}

export async function listShards(kinesis: KinesisClient, stream: string): Promise<Shard[]> {
  const shards: Shard[] = [];
  let token: string | undefined;
  do {
    // A token may not come with the stream's name.
    const page = await kinesis.send(new ListShardsCommand(token ? { NextToken: token } : streamAddress(stream)));
    for (const shard of page.Shards ?? []) {
      shards.push({
        id: shard.ShardId as string,
        parents: [shard.ParentShardId, shard.AdjacentParentShardId].filter((id) => typeof id === 'string'),
        closed: Boolean(shard.SequenceNumberRange?.EndingSequenceNumber),
      });
    }
    token = page.NextToken;
  } while (token);
  return shards;
}

/** Whether the shard has no record after `after`; undefined when that many pages did not tell. */
async function endsAt(kinesis: KinesisClient, start: GetShardIteratorInput, after: string | null, pages: number) {
  let { ShardIterator } = await kinesis.send(new GetShardIteratorCommand(start));
  for (let read = 0; read < pages; read++) {
    if (read > 0) await sleep(PAGE_PAUSE_MS);
    const page = await kinesis.send(new GetRecordsCommand({ ShardIterator, Limit: 1 }));
    const sequence = page.Records?.[0]?.SequenceNumber;
    if (sequence && (after === null || BigInt(sequence) > BigInt(after))) return false;
    // An empty page alone is not the end.
    if (!page.NextShardIterator || (!sequence && page.MillisBehindLatest === 0)) return true;
    ShardIterator = page.NextShardIterator;
  }
  return undefined;
}
