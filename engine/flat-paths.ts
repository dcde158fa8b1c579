import type { Order } from '../base/order.js';

/** The paths of a list of positions in one array: for each, its length and then its parts. Empty if they all are. */
export type FlatPaths = Float64Array;

export const NO_PATHS: FlatPaths = new Float64Array(0);

/** Gathers paths, and takes no room for them while they are all empty. */
export class PathWriter {
  #flat = NO_PATHS;
  #length = 0;
  #isUsed = false;

  add(path: Order): void {
    if (!this.#isUsed && path.length === 0) this.#length++;
    else this.#write(path);
  }

  take(): FlatPaths {
    const paths = this.#isUsed ? this.#flat.slice(0, this.#length) : NO_PATHS;
    this.#length = 0;
    this.#isUsed = false;
    return paths;
  }

  #write(path: Order): void {
    let at = this.#length;
    this.#length += 1 + path.length;
    if (this.#length > this.#flat.length) {
      const flat = new Float64Array(2 * this.#length);
      flat.set(this.#flat);
      this.#flat = flat;
    }
    const flat = this.#flat;
    if (!this.#isUsed) flat.fill(0, 0, at);
    this.#isUsed = true;
    flat[at++] = path.length;
    for (let part = 0; part < path.length; part++) flat[at++] = path[part];
  }
}

export function flatten(paths: Iterable<Order>): FlatPaths {
  const writer = new PathWriter();
  for (const path of paths) writer.add(path);
  return writer.take();
}

/** Undefined when all are empty. */
export function unflatten(flat: FlatPaths): Order[] | undefined {
  const paths: Order[] = [];
  for (let at = 0; at < flat.length; ) {
    const path: number[] = [];
    for (let left = flat[at++]; left > 0 && at < flat.length; left--) path.push(flat[at++]);
    paths.push(path);
  }
  return flat.length > 0 ? paths : undefined;
}

/** The offset of each of the `count` paths. */
export function startsIn(flat: FlatPaths, count: number): Uint32Array {
  const starts = new Uint32Array(count);
  for (let path = 0, at = 0; path < count; at += 1 + flat[at]) starts[path++] = at;
  return starts;
}

/** Compares the paths at two offsets as `compareOrders` would. */
export function compareAt(flat: FlatPaths, a: number, b: number): number {
  const shared = Math.min(flat[a], flat[b]);
  for (let at = 1; at <= shared; at++) if (flat[a + at] !== flat[b + at]) return flat[a + at] < flat[b + at] ? -1 : 1;
  return flat[a] - flat[b];
}

export function reordered(flat: FlatPaths, starts: Uint32Array, order: Uint32Array): FlatPaths {
  const result = new Float64Array(flat.length);
  for (let path = 0, to = 0; path < order.length; path++) {
    const from = starts[order[path]];
    for (let at = 0; at <= flat[from]; at++) result[to++] = flat[from + at];
  }
  return result;
}
