import { mapConcurrently } from '../../base/concurrent.js';
import type { BlobRange } from '../../connectors/s3/blobs.js';
import type { BlobCache, Ref } from './blobs.js';
import { type Frame, frameId, unpackParcels } from './frame.js';

/** Once its packed frames are this big, a transaction takes no epoch that needs another frame. */
const MAX_LOADED_BYTES = 16 * 2 ** 20;

/** A complete epoch, with the frame from each of its senders. */
export interface Released {
  epoch: number;
  items: Frame[];
}

export interface Loaded {
  epoch: number;
  parcels: Uint8Array[];
  /** Where the epoch's lines are stored, if some of its rows are projected. */
  input: BlobRange | undefined;
}

/** Fetches and unpacks frames for one invocation. A frame that spans several transactions is fetched once. */
export class ParcelLoader {
  #loaded = new Map<string, ReturnType<typeof unpackParcels>>();

  constructor(private readonly blobCache: BlobCache) {}

  /** The parcels of the first epoch, and of as many more as there is room for. */
  async load(ready: Released[]): Promise<Loaded[]> {
    const needed = new Set<Frame>();
    let bytes = 0;
    const end = ready.findIndex(({ items }) => {
      const more = items.filter((frame) => frame.body && !needed.has(frame));
      if (more.length > 0 && bytes > MAX_LOADED_BYTES) return true;
      for (const frame of more) needed.add(frame);
      bytes += more.reduce((sum, frame) => sum + (frame.body?.length ?? 0), 0);
      return false;
    });
    const fetch = async (frame: Frame) => {
      const id = frameId(frame);
      return [id, this.#loaded.get(id) ?? unpackParcels(await this.blobCache.load(frame.body as Ref))] as const;
    };
    this.#loaded = new Map(await mapConcurrently([...needed], fetch));
    return ready.slice(0, end < 0 ? undefined : end).map(({ epoch, items }) => {
      const sent = items
        .map((frame) => this.#loaded.get(frameId(frame))?.get(epoch - frame.first))
        .filter((it) => it !== undefined);
      return { epoch, parcels: sent.map(([, parcel]) => parcel), input: sent.find(([, , input]) => input)?.[2] };
    });
  }
}
