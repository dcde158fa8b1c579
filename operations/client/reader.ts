import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../base/errors.js';
import { type Clients, type Connection, makeClients } from '../../connectors/aws/clients.js';
import type { SinkLocation } from '../../connectors/connector.js';
import { parseJson } from '../../formats/json/parse.js';
import { objectPages } from './object-pages.js';
import { type Gap, GapError, Reorderer, type Start, type StoredLine } from './reorder.js';
import { streamPages } from './stream-pages.js';

export interface Output<T> {
  /** 0, 1, 2... To resume after this output, read from `seq + 1`. */
  seq: number;
  /** Only under `ordering: none`, where each lane numbers its own outputs. */
  lane?: string;
  data: T;
}

export interface ReadSettings {
  /** The first number wanted; under `ordering: none`, one for each lane. Default: the oldest still stored. */
  from?: Start;
  /** With `false`, ends when everything stored so far has been given. Default `true`. */
  follow?: boolean;
  /** Ends the iteration, without an error. */
  signal?: AbortSignal;
  /** Called in place of throwing a `GapError`; reading goes on after the gap. */
  onGap?(gap: Gap): void;
  /** How long an output waits for a missing one before it. Default 60,000. */
  gapTimeoutMs?: number;
  /** The most that is held, for each shard, while waiting for a missing output. Default 64 MiB. */
  maxBufferBytes?: number;
}

export type ReadOptions = SinkLocation & ReadSettings & Connection;

const IDLE_POLL_MS = 500;

/** Yields each of a sink's outputs once, in order. Integers beyond 2^53 come as `bigint`. */
export async function* readSink<T = unknown>(options: ReadOptions): AsyncGenerator<Output<T>, void, undefined> {
  for await (const lines of readLines(makeClients(options), options)) {
    for (const { seq, lane, json } of lines) {
      if (options.signal?.aborted) return;
      yield { seq, ...(lane !== undefined && { lane }), data: parseJson(json) as T };
    }
  }
}

/** As `readSink`, but as text and several at a time. Each batch must be iterated before the next is asked for. */
export async function* readLines(
  clients: Clients,
  options: SinkLocation & ReadSettings,
): AsyncGenerator<Iterable<StoredLine>> {
  const { from, follow = true, signal, gapTimeoutMs = 60_000, maxBufferBytes = 64 * 1024 * 1024 } = options;
  checkOptions(options);
  const reorderer = new Reorderer({ from, gapTimeoutMs, maxBufferBytes, onGap: options.onGap ?? refuseGap });
  const pages =
    'stream' in options
      ? streamPages(clients.kinesis, options.stream, reorderer.nextOf, signal)
      : objectPages(clients.s3, { ...options, gapTimeoutMs }, reorderer.nextOf, signal);
  try {
    for await (const page of pages) {
      yield reorderer.accept(page.lines);
      yield reorderer.skipGaps(page);
      if (!page.caughtUp) continue;
      if (!follow) return;
      await sleep(IDLE_POLL_MS, undefined, { signal });
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

function refuseGap(gap: Gap): never {
  throw new GapError(gap);
}

function checkOptions(options: SinkLocation & ReadSettings): void {
  if ('stream' in options ? !options.stream : !options.bucket || typeof options.prefix !== 'string') {
    throw new UsageError('readSink needs `stream` for a Kinesis sink, or `bucket` and `prefix` for an S3 sink.');
  }
  const { from = 0 } = options;
  const starts = typeof from === 'object' && from !== null ? Object.values(from) : [from];
  if (!starts.every((start) => Number.isSafeInteger(start) && start >= 0)) {
    throw new UsageError('`from` must be a whole number, 0 or more. Leave it out to start at the oldest output.');
  }
}
