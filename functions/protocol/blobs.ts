import { RunError } from '../../base/errors.js';
import type { BlobRange, Blobs } from '../../connectors/s3/blobs.js';
import type { StoredInput } from '../../engine/stored-input.js';
import { Lru } from './lru.js';

/** Bytes kept in place, or in a blob. Either way `length` is their size. */
export type Ref = Uint8Array | BlobRange;

export const isInline = (ref: Ref): ref is Uint8Array => ref instanceof Uint8Array;

export const LANE_BLOBS = 'lanes/';

/** What a blob's name says about the commit that it was written for. */
export interface BlobOwner {
  key: string;
  version: number;
  /** The last epoch that the lane had published before. */
  after: number;
}

export function ownerOf(name: string): BlobOwner | undefined {
  const match = /^(.+)\/(\d+)-(\d+)-\w+$/.exec(name.slice(LANE_BLOBS.length));
  return match ? { key: match[1], version: Number(match[2]), after: Number(match[3]) } : undefined;
}

/** The one blob of an attempt to commit. The nonce keeps a losing attempt from overwriting the winner's. */
export class CommitBlob {
  readonly name: string;
  readonly parts: { range: BlobRange; bytes: Uint8Array; ownUse: boolean }[] = [];
  length = 0;

  constructor({ key, version, after }: BlobOwner, nonce: string) {
    this.name = `${LANE_BLOBS}${key}/${version}-${after}-${nonce}`;
  }

  /** `ownUse` says that this lane is likely to read the bytes again soon. */
  add(bytes: Uint8Array, ownUse = false): BlobRange {
    const range = { blob: this.name, offset: this.length, length: bytes.length };
    this.parts.push({ range, bytes, ownUse });
    this.length += bytes.length;
    return range;
  }

  /** Adds several pieces as one range. */
  addAll(pieces: readonly Uint8Array[]): BlobRange {
    const offset = this.length;
    for (const bytes of pieces) this.add(bytes);
    return { blob: this.name, offset, length: this.length - offset };
  }
}

/** An epoch's input, in the blob of the split lane that read it. That is kept until the epoch is done everywhere. */
export const storedInput = (blobCache: BlobCache, { blob, offset, length }: BlobRange): StoredInput => ({
  length,
  load: (from, bytes) => blobCache.load({ blob, offset: offset + from, length: bytes }),
});

const RECENT_BYTES = 16 * 2 ** 20;
const keyOf = ({ blob, offset }: BlobRange) => `${blob}@${offset}`;

/** Reads and writes commit blobs. They never change, so what a container wrote lately is served from memory. */
export class BlobCache {
  readonly #recent = new Lru<Uint8Array>(RECENT_BYTES);

  constructor(private readonly blobs: Blobs) {}

  async store(blob: CommitBlob): Promise<void> {
    if (blob.length === 0) return;
    await this.blobs.put(blob.name, Buffer.concat(blob.parts.map((part) => part.bytes)));
    for (const { range, bytes, ownUse } of blob.parts) if (ownUse) this.#remember(range, bytes);
  }

  async load(ref: Ref): Promise<Uint8Array> {
    if (isInline(ref)) return ref;
    const recent = this.#recent.take(keyOf(ref));
    if (recent) return this.#remember(ref, recent);
    const bytes = await this.blobs.get(ref.blob, { offset: ref.offset, length: ref.length });
    if (bytes) return bytes;
    throw new RunError(
      `the blob ${ref.blob} is gone. Once is harmless: a later commit no longer needed it. ` +
        `If this repeats, restore it, and make sure that no lifecycle rule covers ${LANE_BLOBS}.`,
    );
  }

  #remember(range: BlobRange, bytes: Uint8Array): Uint8Array {
    if (bytes.length <= RECENT_BYTES) this.#recent.put(keyOf(range), bytes, bytes.length);
    return bytes;
  }
}
