import { MessageChannel } from 'node:worker_threads';

/** What is transferred to a closed port is freed at once. Node 20 has no `ArrayBuffer.prototype.transfer`. */
const { port1: nowhere } = new MessageChannel();
nowhere.close();

/** Frees each epoch's large buffers as it ends. The collector would let a hundred megabytes of them pile up first. */
export class SpentBuffers {
  readonly #byEpoch = new Map<number, ArrayBufferLike[]>();

  add(epoch: number, buffers: readonly ArrayBufferLike[]): void {
    this.#byEpoch.set(epoch, [...(this.#byEpoch.get(epoch) ?? []), ...buffers]);
  }

  freeBefore(next: number): void {
    for (const [epoch, buffers] of this.#byEpoch) {
      if (epoch >= next) continue;
      this.#byEpoch.delete(epoch);
      nowhere.postMessage(null, [...new Set(buffers)] as ArrayBuffer[]);
    }
  }
}
