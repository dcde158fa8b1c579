import { compareOrders, type Order } from '../base/order.js';

export interface Due {
  readonly due: number;
  /** Decides among the items that are due together. */
  readonly order: Order;
}

/** The taken start of the run is cut off when it is this long, and at least half of the run. */
const MIN_TAKEN_ITEMS = 1024;

const isBefore = (a: Due, b: Due) => a.due < b.due || (a.due === b.due && compareOrders(a.order, b.order) < 0);

/**
 * Items by due time, then order. Most streams are nearly sorted, so an item that comes after all the others joins a
 * sorted run, at a constant cost. The rest go into a binary heap, at the cost of a logarithm of its size.
 */
export class DueQueue<Item extends Due> {
  /** Its places before `#start` have been taken, and are empty. */
  #run: (Item | undefined)[] = [];
  #start = 0;
  readonly #heap: Item[] = [];
  /** The times of the heap's items again, so that comparing them does not touch the items. */
  readonly #dues: number[] = [];

  get size(): number {
    return this.#run.length - this.#start + this.#heap.length;
  }

  get first(): Item | undefined {
    const inRun = this.#start < this.#run.length ? this.#run[this.#start] : undefined;
    if (this.#heap.length === 0) return inRun;
    return inRun && isBefore(inRun, this.#heap[0]) ? inRun : this.#heap[0];
  }

  add(item: Item): void {
    const run = this.#run;
    if (this.#start === run.length || isBefore(run[run.length - 1] as Item, item)) run.push(item);
    else this.#raise(item, this.#heap.length);
  }

  /** The item must be `first`. */
  remove(item: Item): void {
    if (this.#heap.length > 0 && this.#heap[0] === item) {
      this.#removeTop();
      return;
    }
    this.#run[this.#start++] = undefined;
    if (this.#start < MIN_TAKEN_ITEMS || 2 * this.#start < this.#run.length) return;
    this.#run = this.#run.slice(this.#start);
    this.#start = 0;
  }

  /** In no particular order. */
  toArray(): Item[] {
    return (this.#run.slice(this.#start) as Item[]).concat(this.#heap);
  }

  /** Moves the gap at the top down to a leaf, and fills it with the last item, which seldom has far to rise. */
  #removeTop(): void {
    const heap = this.#heap;
    const dues = this.#dues;
    const last = heap.pop() as Item;
    dues.pop();
    if (heap.length === 0) return;
    let gap = 0;
    for (let child = 1; child < heap.length; child = 2 * gap + 1) {
      const right = child + 1;
      if (right < heap.length && dues[right] <= dues[child]) {
        if (dues[right] < dues[child] || isBefore(heap[right], heap[child])) child = right;
      }
      heap[gap] = heap[child];
      dues[gap] = dues[child];
      gap = child;
    }
    this.#raise(last, gap);
  }

  /** Puts the item into the gap at `from`, having moved that gap up to where the item belongs. */
  #raise(item: Item, from: number): void {
    const heap = this.#heap;
    const dues = this.#dues;
    const { due } = item;
    let gap = from;
    while (gap > 0) {
      const parent = (gap - 1) >> 1;
      if (dues[parent] < due || (dues[parent] === due && isBefore(heap[parent], item))) break;
      heap[gap] = heap[parent];
      dues[gap] = dues[parent];
      gap = parent;
    }
    heap[gap] = item;
    dues[gap] = due;
  }
}
