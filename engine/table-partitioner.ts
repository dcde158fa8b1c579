import { keyGroupOf, laneOfGroup } from '../base/key-groups.js';
import type { TableChange } from '../pipeline/table-change.js';
import { noRows, type Row } from './position.js';

/**
 * Sorts a table's changes by the lanes that they go to. A row goes to the lane that owns its key, or with no
 * `partitionBy` to every lane. Every lane hears where a snapshot's parts begin and end.
 */
export class TablePartitioner {
  #rows: Row[][];

  constructor(
    private readonly partitionBy: readonly string[],
    private readonly lanes: number,
    private readonly admits: (row: Row) => boolean,
  ) {
    this.#rows = Array.from({ length: lanes }, noRows);
  }

  /** The lanes share the row, which is safe because a step only reads a change. */
  push(row: Row): void {
    if (!this.admits(row)) return;
    const change = row.value as TableChange;
    if ('row' in change && this.partitionBy.length > 0) {
      this.#rows[laneOfGroup(keyGroupOf(change.row, this.partitionBy), this.lanes)].push(row);
    } else for (const rows of this.#rows) rows.push(row);
  }

  /** For each lane, its changes since the last call. */
  take(): Row[][] {
    const taken = this.#rows;
    this.#rows = taken.map(noRows);
    return taken;
  }
}
