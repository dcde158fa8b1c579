import type { Chunk } from '../../pipeline/input.js';

/**
 * Sizes are rounded up to a multiple of this, with some to spare, so that a buffer is likely to fit a later epoch too.
 */
const GRAIN_BYTES = 64 * 1024;

/** Shared memory for the lines of the epochs in flight, which every thread can then read in place. Reused. */
export class SharedBuffers {
  readonly #free: SharedArrayBuffer[] = [];
  readonly #lent = new Map<number, SharedArrayBuffer>();

  /** The same chunks, with their lines copied into one shared buffer. */
  share(epoch: number, chunks: readonly Chunk[]): Chunk[] {
    const size = chunks.reduce((sum, chunk) => sum + (chunk.kind === 'lines' ? chunk.bytes.length : 0), 0);
    const spare = this.#free.pop();
    const shared =
      spare && spare.byteLength >= size
        ? spare
        : new SharedArrayBuffer((Math.floor(size / GRAIN_BYTES) + 2) * GRAIN_BYTES);
    this.#lent.set(epoch, shared);
    let offset = 0;
    return chunks.map((chunk) => {
      if (chunk.kind !== 'lines') return chunk;
      const bytes = Buffer.from(shared, offset, chunk.bytes.length);
      // A plain memcpy, where `set` would copy into shared memory a word at a time.
      bytes.fill(chunk.bytes);
      offset += bytes.length;
      return { ...chunk, bytes };
    });
  }

  release(epoch: number): void {
    this.#free.push(this.#lent.get(epoch) as SharedArrayBuffer);
    this.#lent.delete(epoch);
  }
}
