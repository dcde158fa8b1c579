import { isStateful } from '../../pipeline/step.js';
import type { Plan } from '../plan.js';
import { KIB, QUOTAS, sum, units } from './platform.js';
import { feeds, type Sized, takesTurns } from './sizing.js';
import { type Flow, type Flows, keysAmong, type Workload } from './workload.js';

// These mirror the Lambda handlers. A test compares the request counts that follow from them with the simulator's.
const INLINE_BYTES = 8 * KIB;
const SHARD_BUDGET_BYTES = 256 * KIB;
const HEAD_BYTES = 700;
const FRAME_BYTES = 150;
const ALLOCATION_BYTES = 34;
const COMPRESSION = 5;
/** Compressed: the origin of a Kinesis record's records, and one key's state. */
const ORIGIN_BYTES = 15;
const KEY_BYTES = 9;
/**
 * Blobs fetched to reload a lane's state, fitted to the simulator. When commits change most keys, snapshots are
 * frequent, and a reload often has to fetch one as well.
 */
const PIECES_PER_RELOAD = { least: 1.1, most: 1.5 };

export const sequencerBytes = (shards: number) => 200 + shards * ALLOCATION_BYTES;

/**
 * Something that a lane sends or stores. `share` is the fraction of invocations that produce it, and `bytes` is its
 * compressed size when they do.
 */
export interface Payload {
  share: number;
  bytes: number;
  /** Frames that only point to a blob, on average over all invocations. */
  pointers?: number;
}

/**
 * The fraction of a lane's invocations that get any records of the flow, and how many records such an invocation gets.
 */
function burst(flow: Flow, lanes: number, periodS: number): { share: number; records: number } {
  const records = (flow.perS / lanes) * Math.max(periodS, flow.everyS);
  return { share: Math.min(1, periodS / flow.everyS) * (1 - Math.exp(-records)), records };
}

/** What one invocation of a lane sends and stores, when it is invoked every `periodS`. */
export class Payloads {
  constructor(
    private readonly plan: Plan,
    private readonly all: readonly Sized[],
    private readonly flows: Flows,
    private readonly workload: Workload,
  ) {}

  frames(from: Sized, to: Sized, periodS: number): Required<Payload> & { putUnits: number } {
    const flow = this.flows.along(from.edgesOut.filter((edge) => to.edgesIn.includes(edge)));
    const { share, records } = burst(flow, from.lanes, periodS);
    const frames = takesTurns(from, to) ? 1 : to.lanes;
    const senders = sum(this.all.filter((other) => feeds(other, to)).map((other) => other.lanes));
    const recordBytes = flow.recordBytes / COMPRESSION + ORIGIN_BYTES / this.workload.recordsPerPut;
    const frameBytes = FRAME_BYTES + (records * recordBytes) / frames;
    const spills = frameBytes > SHARD_BUDGET_BYTES / senders;
    return {
      share,
      bytes: frames * frameBytes,
      pointers: spills ? share * frames : 0,
      putUnits: frames * (1 + (spills ? 0 : share * (units(frameBytes, 25 * KIB) - 1))),
    };
  }

  outputs({ steps, lanes }: Sized, periodS: number): (Payload & { type?: string; puts: number; textBytes: number })[] {
    return steps
      .filter((step) => step.kind === 'sink')
      .map((step) => {
        const type = this.plan.sinks.find((sink) => sink.name === step.name)?.type;
        const { share, records } = burst(this.flows.into(step), lanes, periodS);
        const bytes = records * this.flows.into(step).recordBytes;
        // A burst of more than a shard takes in one second is throttled, and is retried about four times a second.
        const retries = type === 'kinesis' ? 4 * Math.floor(bytes / QUOTAS.shardBytesPerS) : 0;
        return { type, share, puts: share * (1 + retries), bytes: bytes / COMPRESSION, textBytes: bytes };
      });
  }

  /** A commit keeps its outbox and state changes in the head while they are small, and else puts them in one blob. */
  commit({ steps, lanes }: Sized, periodS: number, outbox: readonly Payload[]) {
    const changes = steps.filter(isStateful).map((step) => {
      const { share, records } = burst(this.flows.into(step), 1, periodS);
      const keys = keysAmong(records, step, this.workload);
      return { share, bytes: (keys * KEY_BYTES) / lanes, turnover: keys / keysAmong(Infinity, step, this.workload) };
    });
    const parts: Payload[] = [...outbox, ...changes];
    const needsBlob = (share: number) => {
      const present = parts.filter((part) => part.share >= share);
      return sum(present.map((part) => part.bytes)) > INLINE_BYTES || present.some((part) => part.pointers);
    };
    const blobs = Math.max(0, ...parts.map((part) => part.share).filter(needsBlob));
    const inline = sum(parts.filter((part) => part.share > blobs).map((part) => part.share * part.bytes));
    const stateBlobs = Math.min(blobs, Math.max(0, ...changes.map((part) => part.share)));
    const { least, most } = PIECES_PER_RELOAD;
    const pieces = least + (most - least) * Math.max(0, ...changes.map((part) => part.turnover));
    return {
      blobs,
      // Any container may get any lane, and must then fetch what the others have changed.
      reloads: stateBlobs * (1 - 1 / lanes) * pieces,
      headBytes: HEAD_BYTES + Math.min(INLINE_BYTES, inline),
    };
  }
}
