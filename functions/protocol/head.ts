import type { Address } from '../../engine/topology.js';
import type { ShardEnd } from '../../pipeline/clock.js';
import type { Counts, Metrics } from '../../pipeline/counts.js';
import type { Item, Table } from '../ports.js';
import { isInline, type Ref } from './blobs.js';
import { pack, unpack } from './container.js';
import type { Place } from './layout.js';
import type { StatePiece } from './state-chain.js';

/** How far one input shard has been read. */
export interface ShardProgress {
  source: string;
  shard: string;
  /** The stream that the plan named, in which alone `sequence` has a meaning. */
  stream: string | null;
  sequence: string;
  readAtMs: number;
  /** From the last record's arrival to its reading. */
  lagMs: number;
  /** The pace of the last step, to fit the next into an invocation. */
  msPerByte: number;
  /** The lanes of this plan have been told the stream's shards. */
  listed: boolean;
}

export interface HotKey {
  step: string;
  /** The key's fields as JSON, cut short if they are long. */
  key: string;
  share: number;
}

/** All that is durable about a lane. One conditional write replaces it. */
export interface Head {
  /** The item's version; 0 when there is no item. */
  version: number;
  /** The generation in which this lane began. */
  born: number;
  /** The generation of the last upgrade that stopped a collapsed lane. */
  sealed: number;
  /** The lowest epoch that the lane has not run. A lane that draws its epochs leaves it at 1. */
  next: number;
  /** The last epoch that was wholly published before the outbox was committed. */
  after: number;
  /** The shard that fed the last commit. */
  via: string;
  shards: ShardProgress[];
  /** What `shards` falls back to if an upgrade comes between the commit and the draw. */
  shardsBefore: ShardProgress[];
  /** Shards that the last tick found read to the end, and when. */
  quiet: (ShardEnd & { source: string; atMs: number })[];
  held: Ref | null;
  heldFrames: number;
  /** The first few senders that `next` waits for, while frames are held. */
  missing: Address[];
  state: StatePiece[];
  outbox: Ref | null;
  /** The outbox has output for sinks or dead letters that may not have been delivered. */
  unsettled: boolean;
  failure: { message: string; step?: string } | null;
  committedAtMs: number;
  counts: Metrics;
  hotKeys: HotKey[];
  clockMs: number | null;
  /** The numbers that each sink's next record, and the next dead letter, get. */
  nextOutput: Record<string, number>;
  nextLetter: number;
}

export const emptyHead = (version = 0, born = 0): Head => ({
  version,
  born,
  sealed: 0,
  next: 1,
  after: 0,
  via: '',
  shards: [],
  shardsBefore: [],
  quiet: [],
  held: null,
  heldFrames: 0,
  missing: [],
  state: [],
  outbox: null,
  unsettled: false,
  failure: null,
  committedAtMs: 0,
  counts: {},
  hotKeys: [],
  clockMs: null,
  nextOutput: {},
  nextLetter: 0,
});

export function headOf(item: Item | undefined): Head {
  return item ? { ...emptyHead(), ...unpack<Head>('head', item.data), version: item.version } : emptyHead();
}

export const packHead = ({ version: _version, ...head }: Head): Uint8Array => pack('head', head);

/** Replaces the head that was read with a changed one. Undefined if somebody else has done so first. */
export async function changeHead(table: Table, key: string, head: Head, change: Partial<Head>) {
  const changed: Head = { ...head, ...change, version: head.version + 1 };
  return (await table.write(key, head.version, changed.version, packHead(changed))) ? changed : undefined;
}

export const nextOutputOf = ({ nextOutput }: Pick<Head, 'nextOutput'>, sink: string): number =>
  Object.hasOwn(nextOutput, sink) ? nextOutput[sink] : 0;

/** What a lane's busiest step has taken in. */
export const recordsIn = (counts: Counts): number => Math.max(0, ...Object.values(counts).map((step) => step.in));

export function blobsOf({ held, outbox, state }: Head): string[] {
  return [held, outbox, ...state.map((piece) => piece.ref)].flatMap((ref) => (ref && !isInline(ref) ? [ref.blob] : []));
}

/** The lowest epoch that a lane has yet to run, or whose output it may have yet to deliver. */
export const firstUndelivered = ({ unsettled, after, next }: Head): number => (unsettled ? after + 1 : next);

/** The epoch up to which a lane that does not draw has delivered everything that is its business. */
export function lastDone({ lane, every }: Place, head: Head): number {
  const from = firstUndelivered(head);
  return from - 1 + ((((lane - from) % every) + every) % every);
}

/** Under `ordering: none` each lane numbers its own output, and starts afresh under each plan. */
export const seriesOf = (place: Place, head: Head): string => `${head.born}-${place.stage}-${place.name}`;
