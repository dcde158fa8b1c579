import { MessageChannel } from 'node:worker_threads';

/** A buffer that is transferred to a closed port is freed at once. Node 20 has no `ArrayBuffer.prototype.transfer`. */
const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees each epoch's large buffers as it ends. The garbage collector would let a hundred megabytes of them pile up
 * first.
 */
export class SpentBuffers {
  readonly #byEpoch = new Map<number, { part: number; buffers: Set<ArrayBufferLike> }>();

  add({ epoch, number }: { epoch: number; number: number }, buffers: readonly ArrayBufferLike[]): void {
    // A part is sent only when the one before it has been written, so the earlier part's buffers are no longer in use.
    if (number > (this.#byEpoch.get(epoch)?.part ?? Infinity)) this.#free(epoch);
    const spent = this.#byEpoch.get(epoch) ?? { part: number, buffers: new Set() };
    for (const buffer of buffers) spent.buffers.add(buffer);
    this.#byEpoch.set(epoch, spent);
  }

  freeBefore(next: number): void {
    for (const epoch of this.#byEpoch.keys()) if (epoch < next) this.#free(epoch);
  }

  #free(epoch: number): void {
    nowhere.postMessage(null, [...(this.#byEpoch.get(epoch)?.buffers ?? [])] as ArrayBuffer[]);
    this.#byEpoch.delete(epoch);
  }
}
