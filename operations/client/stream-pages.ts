import { setTimeout as sleep } from 'node:timers/promises';
import type { KinesisClient } from '@aws-sdk/client-kinesis';
import { listShards } from '../../connectors/kinesis/client.js';
import { SinkLineReader } from '../../connectors/kinesis/records.js';
import type { NextOf, Page } from './reorder.js';
import { readWithRetries } from './retry.js';
import { ShardCursor, type ShardPage } from './shard-cursor.js';

/** A shard serves five reads a second to all its readers together. */
const ROUND_MS = 250;
/** No invocation runs longer, so a repeat of an output is never written later than this after its successors. */
const LONGEST_INVOCATION_MS = 900_000;

interface OpenShard {
  cursor: ShardCursor;
  closed: boolean;
  /** It may have more to read at once. */
  behind: boolean;
  /** The last number that it has shown of each lane. */
  reached: Map<string | undefined, number>;
  searched: boolean;
}

/** Reads a Kinesis sink for ever: parents before their children, and shards that exist together side by side. */
export async function* streamPages(
  kinesis: KinesisClient,
  stream: string,
  nextOf: NextOf,
  signal?: AbortSignal,
): AsyncGenerator<Page> {
  const reader = new SinkLineReader();
  const open = new Map<string, OpenShard>();
  const ended = new Set<string>();
  const isAhead = ({ reached }: OpenShard) => [...reached].some(([lane, seq]) => seq >= nextOf(lane));

  async function openReadyShards(): Promise<void> {
    const shards = await readWithRetries(() => listShards(kinesis, stream), signal);
    const unread = new Set(shards.map(({ id }) => id).filter((id) => !ended.has(id)));
    for (const { id, parents, closed } of shards) {
      if (!unread.has(id) || open.has(id) || parents.some((parent) => unread.has(parent))) continue;
      const cursor = new ShardCursor(kinesis, stream, id);
      open.set(id, { cursor, closed, behind: true, reached: new Map(), searched: false });
    }
  }

  await openReadyShards();
  for (;;) {
    const roundEndMs = Date.now() + ROUND_MS;
    // A shard whose lines are waiting for another's is left alone while that one has more, so little is held.
    const someLag = [...open.values()].some((shard) => shard.behind && !isAhead(shard));
    let caughtUp = true;
    for (const [id, shard] of open) {
      if (someLag && isAhead(shard)) {
        caughtUp = false;
        continue;
      }
      const page = await shard.cursor.read(signal);
      shard.behind = page.behindMs > 0 || page.ended || shard.closed;
      if (shard.behind) caughtUp = false;
      if (page.ended) {
        open.delete(id);
        ended.add(id);
        await openReadyShards();
      } else if (!shard.searched && page.records.length > 0) {
        shard.searched = true;
        shard.cursor = await skipAhead(shard.cursor, page, nextOf, signal);
      }
      const lines = page.records.flatMap(({ data, arrivalMs }) =>
        reader.read(data).map((line) => ({ ...line, storedAtMs: arrivalMs })),
      );
      for (const { lane, seq } of lines) shard.reached.set(lane, seq);
      yield { lines, caughtUp: false, shards: open.size || 1 };
    }
    if (caughtUp) yield { lines: [], caughtUp, shards: open.size || 1 };
    await sleep(Math.max(0, roundEndMs - Date.now()), undefined, { signal });
  }
}

/** Bisects a long backlog by arrival time, so that resuming does not read the stream's whole retention. */
async function skipAhead(cursor: ShardCursor, first: ShardPage, nextOf: NextOf, signal?: AbortSignal) {
  const isPast = ({ records }: ShardPage) => {
    const lines = records.slice(-1).flatMap(({ data }) => new SinkLineReader().read(data));
    // One lane's numbers say nothing about another's.
    return lines.length > 0 && lines.every(({ seq, lane }) => lane === undefined && seq < nextOf(lane));
  };
  if (!isPast(first)) return cursor;
  const at = (timeMs: number) => cursor.at({ ShardIteratorType: 'AT_TIMESTAMP', Timestamp: new Date(timeMs) });
  const startMs = first.records[first.records.length - 1].arrivalMs;
  let [pastMs, wantedMs] = [startMs, startMs + first.behindMs];
  while (wantedMs - pastMs > LONGEST_INVOCATION_MS) {
    const middleMs = Math.floor((pastMs + wantedMs) / 2);
    if (isPast(await at(middleMs).read(signal, 1))) pastMs = middleMs;
    else wantedMs = middleMs;
  }
  return pastMs - LONGEST_INVOCATION_MS > startMs ? at(pastMs - LONGEST_INVOCATION_MS) : cursor;
}
