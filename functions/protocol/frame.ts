import { pack, unpack } from '../../base/container.js';
import type { OutgoingRecord } from '../../connectors/kinesis/client.js';
import type { BlobRange } from '../../connectors/s3/blobs.js';
import type { Address } from '../../engine/topology.js';
import type { Ref } from './blobs.js';

/** Everything that one lane sends another for the epochs from `first` to `last` that both take part in. */
export interface Frame {
  plan: string;
  from: Address;
  to: Address;
  first: number;
  last: number;
  /** Packed parcels; null in a pulse. */
  body: Ref | null;
}

/** Only committed frames are sent, so two with one id are the same. */
export const frameId = ({ from, to, first }: Frame): string => `${from.stage}/${from.lane}/${to.lane}/${first}`;

/**
 * Each parcel with its epoch, as an offset from the frame's first. A split lane packs them before it has an epoch. If
 * the parcel's rows may be projected, `input` is where the split has stored the epoch's lines.
 */
export type Parcels = [offset: number, parcel: Uint8Array, input?: BlobRange][];

export const packParcels = (parcels: Parcels, deflates: boolean): Uint8Array =>
  pack('parcels', parcels, deflates ? Infinity : 0);
export const unpackParcels = (body: Uint8Array): Map<number, Parcels[number]> =>
  new Map(unpack<Parcels>('parcels', body).map((parcel) => [parcel[0], parcel]));
export const unpackFrame = (data: Uint8Array): Frame => unpack<Frame>('frame', data);

const HASH_KEYS = 2n ** 128n;

/**
 * Aims at the middle of the hash range of the lane's shard. Partition keys alone could put several lanes on one shard.
 */
export function recordOf(frame: Frame, lanes: number): OutgoingRecord {
  const hashKey = (HASH_KEYS * BigInt(2 * frame.to.lane + 1)) / BigInt(2 * lanes);
  return { data: pack('frame', frame, 0), partitionKey: String(frame.to.lane), hashKey: String(hashKey) };
}
