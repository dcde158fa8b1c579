import { countBefore } from '../base/order.js';

/** An item of a list. It must not change once it has been inserted. */
export type Timed = readonly [time: number, ...content: unknown[]];

/** A chunk is cut in two beyond this, which bounds what an insertion in the middle has to move. */
const MAX_CHUNK_ITEMS = 256;

/** Items by time, and among equal times in the order of their insertion. */
export class TimeList<Item extends Timed> {
  size = 0;
  /** In order, and none of them empty. */
  #chunks: Item[][] = [];

  get first(): Item | undefined {
    return this.#chunks[0]?.[0];
  }

  insert(item: Item): void {
    if (this.size++ === 0) {
      this.#chunks = [[item]];
      return;
    }
    const last = this.#chunks[this.#chunks.length - 1];
    if (last.length < MAX_CHUNK_ITEMS && last[last.length - 1][0] <= item[0]) {
      last.push(item);
      return;
    }
    const [place, at] = this.#find((time) => time <= item[0]);
    const chunk = this.#chunks[place];
    if (at === chunk.length) chunk.push(item);
    else chunk.splice(at, 0, item);
    if (chunk.length > MAX_CHUNK_ITEMS) this.#chunks.splice(place + 1, 0, chunk.splice(MAX_CHUNK_ITEMS / 2));
  }

  /** The last item whose time is not after this one. */
  latest(time: number): Item | undefined {
    const [place, at] = this.#find((other) => other <= time);
    return at > 0 ? this.#chunks[place][at - 1] : undefined;
  }

  /** The items from `beforeMs` before this time to `afterMs` after it, ends included. Either may be negative. */
  around(time: number, beforeMs: number, afterMs: number): Item[] {
    return this.between(
      (other) => time - other > beforeMs,
      (other) => other - time > afterMs,
    );
  }

  /** The items that are neither too early nor too late. */
  between(isTooEarly: (time: number) => boolean, isTooLate: (time: number) => boolean): Item[] {
    const found: Item[] = [];
    for (let [place, at] = this.#find(isTooEarly); place < this.#chunks.length; place++, at = 0) {
      for (const chunk = this.#chunks[place]; at < chunk.length; at++) {
        if (isTooLate(chunk[at][0])) return found;
        found.push(chunk[at]);
      }
    }
    return found;
  }

  /** Removes items from the start for as long as `holds` says so, and returns them. It is also told their places. */
  removeWhile(holds: (item: Item, place: number) => boolean): Item[] {
    const removed: Item[] = [];
    const chunks = this.#chunks;
    while (chunks.length > 0 && holds(chunks[0][0], removed.length)) {
      removed.push(chunks[0].shift() as Item);
      if (chunks[0].length === 0) chunks.shift();
    }
    this.size -= removed.length;
    return removed;
  }

  toArray(): Item[] {
    return this.#chunks.flat() as Item[];
  }

  /** The chunk, and the place in it, just after the last item that is before. The list must not be empty. */
  #find(isBefore: (time: number) => boolean): [place: number, at: number] {
    const place = Math.max(0, countBefore(this.#chunks, (chunk) => isBefore(chunk[0][0])) - 1);
    return [place, countBefore(this.#chunks[place], (item) => isBefore(item[0]))];
  }
}
