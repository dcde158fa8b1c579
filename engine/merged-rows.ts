import { compareOrders } from '../base/order.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { NO_PATH, type Row, sortPositions } from './position.js';

/** Rows in order. A packed one is unpacked each time that it is asked for. */
export interface RowList {
  readonly length: number;
  at(at: number): Row | undefined;
}

/** A sender's rows, and the number of the input by which they reach their step. */
export interface Arrival {
  rows: Rows;
  slot: number;
}

/** Merges lists that are each in order, without unpacking any. */
export function mergeRows(arrivals: readonly Arrival[]): RowList {
  if (arrivals.length === 1 && arrivals[0].slot === 0) return arrivals[0].rows;
  return new MergedRows(arrivals);
}

class MergedRows implements RowList {
  readonly length: number;
  /** With the lists laid end to end: where each starts, which list each row is in, and the rows in order. */
  readonly #starts: number[] = [];
  readonly #lists: Uint32Array;
  readonly #sorted: Uint32Array;

  constructor(private readonly arrivals: readonly Arrival[]) {
    this.length = arrivals.reduce((sum, { rows }) => sum + rows.length, 0);
    this.#lists = new Uint32Array(this.length);
    const indexes = new Uint32Array(this.length);
    let start = 0;
    for (const [list, { rows }] of arrivals.entries()) {
      this.#starts.push(start);
      this.#lists.fill(list, start, start + rows.length);
      copyIndexes(rows, indexes, start);
      start += rows.length;
    }
    const pathAt = (at: number) => {
      const list = this.#lists[at];
      const [{ rows }, row] = [arrivals[list], at - this.#starts[list]];
      return rows instanceof PackedRows ? (rows.paths?.[row] ?? NO_PATH) : rows[row].path;
    };
    this.#sorted = sortPositions(indexes, (a, b) => compareOrders(pathAt(a), pathAt(b)));
  }

  at(at: number): Row {
    const unsorted = this.#sorted[at];
    const list = this.#lists[unsorted];
    const { rows, slot } = this.arrivals[list];
    const row = rows.at(unsorted - this.#starts[list]) as Row;
    row.slot = slot;
    return row;
  }
}

function copyIndexes(rows: Rows, indexes: Uint32Array, start: number): void {
  if (rows instanceof PackedRows) for (let at = 0; at < rows.length; at++) indexes[start + at] = rows.indexAt(at);
  else for (let at = 0; at < rows.length; at++) indexes[start + at] = rows[at].index;
}
