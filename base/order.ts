/** Numbers that compare lexicographically: when something happened, or where a record stands in the run. */
export type Order = readonly number[];

export function compareOrders(a: Order, b: Order): number {
  const shared = Math.min(a.length, b.length);
  for (let at = 0; at < shared; at++) if (a[at] !== b[at]) return a[at] < b[at] ? -1 : 1;
  return a.length - b.length;
}

/**
 * Concatenates two orders. `concat` is several times slower, and spreading leaves spare capacity in each of millions of
 * arrays.
 */
export function joined(first: Order, second: Order): Order {
  const both = new Array<number>(first.length + second.length);
  for (let at = 0; at < first.length; at++) both[at] = first[at];
  for (let at = 0; at < second.length; at++) both[first.length + at] = second[at];
  return both;
}

export const byOrder = (a: { order: Order }, b: { order: Order }): number => compareOrders(a.order, b.order);

/** How many of the sorted items `isBefore` holds for. */
export function countBefore<T>(sorted: readonly T[], isBefore: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(sorted[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
