/** Bytes that wait for the rest of their record. Adding copies them, at a constant cost per byte. */
export class ByteQueue {
  #store = Buffer.alloc(0);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  /** Valid until the next change. */
  get bytes(): Buffer {
    return this.#store.subarray(0, this.#length);
  }

  /** Valid until the next change. */
  slice(start: number, end: number): Buffer {
    return this.#store.subarray(start, end);
  }

  add(bytes: Uint8Array): void {
    const needed = this.#length + bytes.length;
    if (needed > this.#store.length) {
      const grown = Buffer.allocUnsafeSlow(Math.max(needed, 2 * this.#store.length));
      grown.set(this.bytes);
      this.#store = grown;
    }
    this.#store.set(bytes, this.#length);
    this.#length = needed;
  }

  /** Forgets the first `count` bytes. */
  drop(count = this.#length): void {
    if (count === 0) return;
    this.#store.copyWithin(0, count, this.#length);
    this.#length -= count;
  }
}
