import { compareOrders, joined, type Order } from '../base/order.js';
import type { Projection } from '../formats/projection.js';
import type { Item } from '../pipeline/steps/kind.js';

/**
 * A place in the sequential run, within an epoch. `index` is that of the input record or mark that led here. `path`
 * gains a number wherever one record becomes several. The result of a window or timer that a mark fires has the path
 * `[step's rank, due time, ...position at which it was opened]`.
 */
export interface Position {
  index: number;
  path: Order;
}

export const NO_PATH: Order = [];
export const NO_PLACE = -1;

const SHORT_PATHS: Order[] = Array.from({ length: 16 }, (_, part) => [part]);

export const extended = (path: Order, part: number): Order =>
  (path.length === 0 && SHORT_PATHS[part]) || joined(path, [part]);

export const comparePositions = (a: Position, b: Position): number =>
  a.index - b.index || compareOrders(a.path, b.path);

/** A record in a lane. It belongs to one edge at a time, so the step that takes it may reuse it. */
export class Row implements Item, Position {
  // `declare` keeps the fields from first being set to undefined, which matters with a row for every record.
  declare readonly index: number;
  declare readonly path: Order;
  declare value: unknown;
  declare time: number;
  declare origin: Item['origin'];
  /**
   * How `value` was read, for as long as it is the input's record unchanged. A string is the JSON that it was parsed
   * from, which is cheaper to send than encoding it again. A projection means that `value` may hold only those paths of
   * the record. It is undefined for any other value, such as one that a step has made.
   */
  declare asRead: string | Projection | undefined;
  /** Where a projected row's line is in the epoch's input. It is `NO_PLACE` for any other row. */
  declare place: number;
  declare slot: number;

  constructor(
    index: number,
    path: Order,
    value: unknown,
    time: number,
    origin: Item['origin'],
    asRead?: Row['asRead'],
    place = NO_PLACE,
  ) {
    this.index = index;
    this.path = path;
    this.value = value;
    this.time = time;
    this.origin = origin;
    this.asRead = asRead;
    this.place = place;
    this.slot = 0;
  }
}

/** Where the rows of an edge go: a list, or something that handles each at once. */
export interface RowConsumer {
  push(row: Row): unknown;
}

/** Holds rows back from a consumer until it is flushed. */
export class DeferredRows implements RowConsumer {
  readonly #rows = noRows();

  constructor(private readonly consumer: RowConsumer) {}

  push(row: Row): void {
    this.#rows.push(row);
  }

  flush(): void {
    for (const row of this.#rows) this.consumer.push(row);
    this.#rows.length = 0;
  }
}

const SOME_ROW = new Row(0, NO_PATH, 0, 0.5, 0, '');
// V8 throws away compiled code when a field first holds a new kind of value. Storing every kind now, at load time,
// keeps that from happening in the middle of a run.
Object.assign(SOME_ROW, { path: [0.5], value: null, time: 1.5, origin: null, asRead: NO_PATH, slot: 1 });

/** An empty array that V8 already treats as an array of objects, so that the first push does not change its kind. */
export const noRows = (): Row[] => [SOME_ROW].slice(1);

/** Compares the paths of two positions that have the same index. */
type ComparePaths = (a: number, b: number) => number;

/**
 * Returns the offsets into `indexes`, sorted by position. It is a counting sort, so the cost does not depend on the
 * number of senders. Each loop has a function of its own, because V8 compiles a long loop before the code after it has run.
 */
export function sortPositions(indexes: Uint32Array, comparePaths: ComparePaths | undefined): Uint32Array {
  const ends = new Uint32Array(highestOf(indexes) + 2);
  countInto(ends, indexes);
  accumulate(ends);
  const sorted = distribute(indexes, ends);
  if (comparePaths) sortTies(sorted, indexes, ends, comparePaths);
  return sorted;
}

function highestOf(numbers: Uint32Array): number {
  let highest = 0;
  for (let at = 0; at < numbers.length; at++) if (numbers[at] > highest) highest = numbers[at];
  return highest;
}

function countInto(counts: Uint32Array, indexes: Uint32Array): void {
  for (let at = 0; at < indexes.length; at++) counts[indexes[at] + 1]++;
}

/** Replaces each number by the sum of those up to it. */
export function accumulate(numbers: Uint32Array): Uint32Array {
  for (let at = 1; at < numbers.length; at++) numbers[at] += numbers[at - 1];
  return numbers;
}

/** Moves each index's start in `starts` to its end. */
function distribute(indexes: Uint32Array, starts: Uint32Array): Uint32Array {
  const sorted = new Uint32Array(indexes.length);
  for (let at = 0; at < indexes.length; at++) sorted[starts[indexes[at]]++] = at;
  return sorted;
}

function sortTies(sorted: Uint32Array, indexes: Uint32Array, ends: Uint32Array, compare: ComparePaths): void {
  const spare = new Uint32Array(sorted.length);
  for (let from = 0; from < sorted.length; ) {
    const to = ends[indexes[sorted[from]]];
    if (to - from > 1) mergeRuns(sorted, spare, from, to, compare);
    from = to;
  }
}

/** A merge sort that starts from the runs that are in order already, as each sender's part is. */
function mergeRuns(items: Uint32Array, spare: Uint32Array, from: number, to: number, compare: ComparePaths): void {
  for (let runs = 0; runs !== 1; ) {
    runs = 0;
    for (let start = from; start < to; runs++) {
      const middle = endOfRun(items, start, to, compare);
      const end = endOfRun(items, middle, to, compare);
      if (middle < end) mergeTwo(items, spare, start, middle, end, compare);
      start = end;
    }
  }
}

function endOfRun(items: Uint32Array, start: number, to: number, compare: ComparePaths): number {
  let end = Math.min(start + 1, to);
  while (end < to && compare(items[end - 1], items[end]) <= 0) end++;
  return end;
}

function mergeTwo(
  items: Uint32Array,
  spare: Uint32Array,
  start: number,
  middle: number,
  end: number,
  compare: ComparePaths,
) {
  for (let at = start; at < middle; at++) spare[at] = items[at];
  for (let left = start, right = middle, at = start; left < middle; at++) {
    items[at] = right < end && compare(items[right], spare[left]) < 0 ? items[right++] : spare[left++];
  }
}

export function indexesOf(positions: readonly Position[]): Uint32Array {
  const indexes = new Uint32Array(positions.length);
  for (let at = 0; at < positions.length; at++) indexes[at] = positions[at].index;
  return indexes;
}

/** Merges lists that are each in order. */
export function mergeByPosition<T extends Position>(lists: readonly T[][]): T[] {
  const filled = lists.filter((list) => list.length > 0);
  if (filled.length <= 1) return filled[0] ?? [];
  const all = ([] as T[]).concat(...filled);
  const sorted = sortPositions(indexesOf(all), (a, b) => compareOrders(all[a].path, all[b].path));
  const merged = all.slice();
  for (let at = 0; at < sorted.length; at++) merged[at] = all[sorted[at]];
  return merged;
}
