/** Things that fall due, by time. Costs a logarithm of the number of distinct times, whatever the number of things. */
export class Agenda<Entry> {
  readonly #entries = new Map<number, Entry[]>();
  /** A binary min-heap of the keys of `#entries`. */
  readonly #heap: number[] = [];

  /** The earliest time, or NaN, which compares false with every clock. */
  get next(): number {
    return this.#heap.length > 0 ? this.#heap[0] : Number.NaN;
  }

  add(due: number, entry: Entry): void {
    const entries = this.#entries.get(due);
    if (entries) {
      entries.push(entry);
      return;
    }
    this.#entries.set(due, [entry]);
    const heap = this.#heap;
    let at = heap.length;
    for (; at > 0 && heap[(at - 1) >> 1] > due; at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = due;
  }

  /** Removes the entries due at `next`, and returns them as they were added. */
  take(): Entry[] {
    const heap = this.#heap;
    const entries = this.#entries.get(heap[0]) as Entry[];
    this.#entries.delete(heap[0]);
    const last = heap.pop() as number;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1] < heap[child]) child++;
      if (heap[child] >= last) break;
      heap[at] = heap[child];
      at = child;
    }
    if (heap.length > 0) heap[at] = last;
    return entries;
  }
}
