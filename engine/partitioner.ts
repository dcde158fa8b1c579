import { groupOfHash, hashed, keyGroupOf, laneOfGroup, NO_FIELDS_HASH } from '../base/key-groups.js';
import type { Projection } from '../formats/projection.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { noRows, type Row } from './position.js';

/**
 * A lane seldom gets more than this many times the rows that it got in the last epoch, so its array seldom has to grow.
 */
const SPARE_ROOM = 1.125;

/** Sorts an edge's rows, as they arrive, by the lane that they go to. Projected rows are packed. */
export class Partitioner {
  #rows: Row[][];
  #packed: PackedRows[] = [];
  #projection: Projection | undefined;
  /** The index of each key field in the projection, or -1 for a field that is not in it. */
  #keys = new Int32Array(0);

  /** `admits` checks that a row can be sent. A row that still holds the input's record needs no check. */
  constructor(
    private readonly partitionBy: readonly string[],
    private readonly lanes: number,
    private readonly admits: (row: Row) => boolean,
  ) {
    this.#rows = Array.from({ length: lanes }, noRows);
  }

  push(row: Row): void {
    const { asRead } = row;
    if (asRead === undefined && !this.admits(row)) return;
    const lane = this.lanes === 1 ? 0 : laneOfGroup(keyGroupOf(row.value, this.partitionBy), this.lanes);
    if (typeof asRead === 'object') this.expect(asRead);
    if (asRead !== undefined && asRead === this.#projection && row.path.length === 0) this.#packed[lane].addRow(row);
    else this.#rows[lane].push(row);
  }

  /** Sets the projection whose rows are packed. Only the first call counts, and rows of any other stay unpacked. */
  expect(projection: Projection): void {
    if (this.#projection) return;
    this.#projection = projection;
    this.#keys = Int32Array.from(this.partitionBy, (field) => projection.fields.indexOf(field));
    this.#packed = Array.from({ length: this.lanes }, () => PackedRows.withRoom(projection, 0));
  }

  /** As `push`, for a scanned line of the expected projection. It is packed without making a row or a record. */
  add(index: number, time: number, origin: number, fields: Float64Array, others: readonly unknown[]): void {
    const keys = this.#keys;
    let hash = NO_FIELDS_HASH;
    for (let at = 0; at < keys.length; at++) {
      const key = keys[at];
      if (key < 0) hash = hashed(hash, null);
      else hash = Number.isNaN(fields[key]) ? hashed(hash, others[key]) : hashed(hash, fields[key]);
    }
    this.#packed[laneOfGroup(groupOfHash(hash), this.lanes)].add(index, time, origin, fields, others);
  }

  /** For each lane, its lists since the last call. Each is in order. */
  take(): Rows[][] {
    const byLane = this.#rows.map((rows, lane) => [rows, this.#packed[lane] ?? []].filter((list) => list.length > 0));
    this.#rows = this.#rows.map(noRows);
    this.#packed = this.#packed.map(({ projection, length }) => PackedRows.withRoom(projection, SPARE_ROOM * length));
    return byLane;
  }
}
