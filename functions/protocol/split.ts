import { RunError } from '../../base/errors.js';
import { streamOrigin } from '../../base/origin.js';
import { hasExpired, type Signal } from '../../pipeline/clock.js';
import type { Chunk } from '../../pipeline/input.js';
import { entriesOfRecord } from '../../pipeline/kinesis-record.js';
import type { Batch } from '../ports.js';
import { mapConcurrently } from './concurrent.js';
import { decodeEnvelope } from './envelope.js';
import type { ShardProgress } from './head.js';
import { Isolation, triesKey } from './isolation.js';
import { splitPlace } from './layout.js';
import { backoffMs } from './put.js';
import type { Deadline, Runtime } from './runtime.js';
import { listAtStart, needsClock, progressIn } from './shards.js';
import { SplitTransaction } from './split-transaction.js';
import { Waiting } from './waiting.js';

/** Looks at the final lanes this often, over about two seconds, before handing the batch back. */
const MAX_BACK_PRESSURE_WAITS = 5;

type Records = Batch['records'];

/** Handles a batch from one shard of the source with this number. */
export async function runSplit(runtime: Runtime, source: number, batch: Batch, deadline: Deadline): Promise<void> {
  const { name } = runtime.topology.graph.sources[source];
  const place = splitPlace(runtime.layout, name, batch.shard);
  const isolation = new Isolation(runtime, triesKey(place.key), deadline);
  let pending = batch.records;
  for (let waits = 0; pending.length > 0; ) {
    const step = await SplitTransaction.read(runtime, place, isolation);
    const progress = progressIn(step.head.shards, name, batch.shard);
    requireSameStream(runtime, name, progress);
    const watermark = BigInt(progress?.sequence ?? -1);
    const seen = pending.findLastIndex((record) => BigInt(record.sequence) <= watermark) + 1;
    // Before back-pressure: the epoch that everybody waits for may be this lane's last.
    await step.catchUp(seen > 0);
    pending = pending.slice(seen);
    if (pending.length === 0 || step.head.failure) return;
    step.requireRunning();

    if (step.isBackedUp) {
      if (waits === MAX_BACK_PRESSURE_WAITS || deadline.isShort) {
        throw new Waiting(`${runtime.layout.plan.maxInFlight} epochs are in flight; the input waits for later lanes.`);
      }
      await runtime.ports.clock.sleep(backoffMs(waits++));
      continue;
    }
    waits = 0;
    await step.begin(`${name}/${batch.shard}/${watermark}`);
    const records = fitting(pending, (progress?.msPerByte ?? 0) / (deadline.totalMs / 4), isolation.maxRecords);
    await runEpoch(runtime, step, source, { shard: batch.shard, records }, progress);
    pending = pending.slice(records.length);
    if (pending.length > 0 && deadline.isShort) throw new Waiting('short of time; the next invocation goes on.');
  }
}

const streamOf = ({ layout }: Runtime, source: string) =>
  layout.plan.sources.find(({ name }) => name === source)?.stream ?? null;

function requireSameStream(runtime: Runtime, source: string, progress: ShardProgress | undefined): void {
  const nameOf = (stream: string | null) => stream?.replace(/^arn:[^/]*\//, '') ?? null;
  const [before, now] = [progress?.stream ?? null, streamOf(runtime, source)].map(nameOf);
  if (before === null || now === null || before === now) return;
  throw new RunError(
    `source "${source}" has read the stream ${before}, and its sequence numbers mean nothing in ${now}. To change ` +
      'streams, rename the source and run "shardline upgrade". The records wait in the stream.',
    source,
  );
}

const bytesOf = (records: Records) => records.reduce((sum, record) => sum + record.data.length, 0);

/** The first records, at least one, whose shares of the time allowed add up to no more than the whole. */
function fitting(records: Records, sharePerByte: number, maxRecords: number): Records {
  let share = 0;
  const over = records.findIndex((record) => {
    share += record.data.length * sharePerByte;
    return share > 1;
  });
  return records.slice(0, Math.min(maxRecords, over < 0 ? records.length : Math.max(1, over)));
}

async function runEpoch(
  runtime: Runtime,
  step: SplitTransaction,
  source: number,
  batch: Batch,
  before?: ShardProgress,
) {
  const { shard, records } = batch;
  const { name } = runtime.topology.graph.sources[source];
  const { sequence, arrivalMs } = records[records.length - 1];
  const listing = runtime.files || before?.listed ? undefined : await listAtStart(runtime, step.control, name, shard);
  const readAtMs = runtime.ports.clock.nowMs();
  const signals: Signal[] = [{ kind: 'read', shard, sequence, atMs: readAtMs }];
  if (listing) signals.unshift({ kind: 'shards', ...listing });
  const chunks = runtime.files
    ? (await mapConcurrently(records, (record) => decodeEnvelope(record.data, runtime.bulk))).flat()
    : liveChunks(runtime, source, batch, signals);

  const isStale = (other: ShardProgress) =>
    other.source === name && (other.shard === shard || (listing && hasExpired(other.shard, listing.listed)));
  await step.run(chunks, records.length, (tookMs) => ({
    shards: step.head.shards
      .filter((other) => !isStale(other))
      .concat({
        source: name,
        shard,
        stream: streamOf(runtime, name),
        sequence,
        readAtMs,
        lagMs: Math.max(0, readAtMs - arrivalMs),
        msPerByte: tookMs / Math.max(1, bytesOf(records)),
        listed: true,
      }),
  }));
}

function liveChunks(runtime: Runtime, source: number, { shard, records }: Batch, signals: Signal[]): Chunk[] {
  const step = runtime.topology.graph.sources[source];
  const entries = records.flatMap(({ data, sequence, arrivalMs }) =>
    entriesOfRecord(step, data, streamOrigin(shard, sequence), arrivalMs, runtime.topology.graph),
  );
  return [
    ...(needsClock(runtime, source) ? signals : []).map((signal): Chunk => ({ kind: 'signal', source, signal })),
    { kind: 'entries', source, shard, entries },
  ];
}
