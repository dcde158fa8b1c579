import { encodeEnvelope } from '../../connectors/file/envelope.js';
import { type Input, type InputCursor, type ReadOptions, readInputs } from '../../connectors/file/input.js';
import type { Ports } from '../../functions/ports.js';
import type { Graph } from '../../pipeline/graph.js';
import { awaits } from '../../pipeline/step.js';
import { ShardReader } from './lambda/shard-reader.js';
import type { Notifier } from './notifier.js';
import { call, type Service } from './services/service.js';

/** Each epoch costs a dozen requests, so a fast pipeline gets large ones. A slow one must finish each in time. */
const CHUNK_BYTES = 2 * 2 ** 20;
const CAUTIOUS_RECORDS = 2000;
const INPUT_BLOBS = 'input/';
/** Steps that await are slow, and an epoch must fit in an invocation. */
const AWAITED_RECORDS = 256;
/** Envelopes that may be in the input stream before the split has taken them. */
const MAX_AHEAD = 8;
const ONLY_SHARD = 'shardId-000000000000';
const POLL_MS = 250;

/** How far the files have been fed. Plain JSON. */
export interface FeedProgress {
  /** The last envelope known to be in the stream, and the place in the files just after it. */
  sequence?: string;
  cursor?: InputCursor;
  /** The place after the envelope that was being put, which may or may not have arrived. */
  pending?: InputCursor;
  /** The blobs of envelopes that the split may still need. `sequence` is unset until the envelope has been put. */
  blobs?: { name: string; sequence?: string }[];
}

export interface FeedOptions extends Pick<ReadOptions, 'leaveOpen' | 'fileNumber'> {
  graph: Graph;
  inputs: Input[];
  follow: boolean;
  batchSize: number | null;
  service: Service;
  ports: Pick<Ports, 'blobs' | 'clock'>;
  putBlob(name: string, bytes: Uint8Array): Promise<void>;
  stream: string;
  progress: FeedProgress;
  /** Set when the run can be resumed. */
  save?(): void;
  /** The sequence number of the last envelope that the split is done with. `notifier` tells when it changes. */
  taken(): string | undefined;
  notifier: Notifier;
  /** Whether epochs have gone through the pipeline, and all in a small part of the functions' timeout. */
  isFast(): boolean;
  signal: AbortSignal;
  onRead(bytesRead: number, bytesTotal: number | null): void;
  warn(message: string): void;
}

/** Sends the files through a one-shard stream, in the order and with the origins that `run` gives them. */
export async function feedFiles(options: FeedOptions): Promise<void> {
  const { graph, inputs, follow, service, ports, stream, progress, save, notifier, signal, warn } = options;
  const { leaveOpen, fileNumber } = options;
  if (progress.pending) await settlePending(options);
  const reading = { chunkBytes: CHUNK_BYTES, resume: progress.cursor, resumable: Boolean(save), reuseBuffers: true };
  const maxRecords =
    options.batchSize ??
    (graph.steps.some(awaits) ? AWAITED_RECORDS : () => (options.isFast() ? Infinity : CAUTIOUS_RECORDS));
  const recent: string[] = [];
  for await (const epoch of readInputs(graph, inputs, {
    ...reading,
    maxRecords,
    follow,
    leaveOpen,
    fileNumber,
    signal,
    warn,
  })) {
    const name = INPUT_BLOBS + ports.clock.nonce();
    const { data, blob } = encodeEnvelope(epoch.chunks, name);
    const mustBeTaken = BigInt(recent.length < MAX_AHEAD ? 0 : recent.splice(0, 1)[0]);
    while (BigInt(options.taken() ?? 0) < mustBeTaken && !signal.aborted) await notifier.wait(notifier.count, POLL_MS);
    if (signal.aborted) return;

    await removeTakenBlobs(options);
    progress.pending = epoch.cursor;
    if (blob) progress.blobs = [...(progress.blobs ?? []), { name }];
    save?.();
    if (blob) await options.putBlob(name, blob);
    const record = { StreamName: stream, PartitionKey: 'files', Data: Buffer.from(data).toString('base64') };
    const { SequenceNumber } = await call<{ SequenceNumber: string }>(service, 'kinesis', 'PutRecord', record);
    Object.assign(progress, { sequence: SequenceNumber, cursor: epoch.cursor, pending: undefined });
    for (const it of progress.blobs ?? []) it.sequence ??= SequenceNumber;
    recent.push(SequenceNumber);
    options.onRead(epoch.bytesRead, epoch.bytesTotal);
  }
}

/** The split knows a repeated envelope by its sequence number, and does not open it again. */
export async function removeTakenBlobs({ progress, ports, taken }: Pick<FeedOptions, 'progress' | 'ports' | 'taken'>) {
  const last = BigInt(taken() ?? -1);
  const done = (progress.blobs ?? []).filter(({ sequence }) => sequence !== undefined && BigInt(sequence) <= last);
  await ports.blobs.remove(done.map(({ name }) => name));
  progress.blobs = progress.blobs?.filter((blob) => !done.includes(blob));
}

/** Nobody else writes to the stream, so a record after the last known one is the envelope that was being put. */
async function settlePending({ service, stream, progress }: FeedOptions): Promise<void> {
  const reader = new ShardReader(service, { StreamName: stream, ShardId: ONLY_SHARD }, progress.sequence);
  const [arrived] = (await reader.batch(1)).records;
  if (arrived) Object.assign(progress, { sequence: arrived.SequenceNumber, cursor: progress.pending });
  for (const blob of progress.blobs ?? []) blob.sequence ??= progress.sequence ?? '0';
  progress.pending = undefined;
}
