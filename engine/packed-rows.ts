import type { Order } from '../base/order.js';
import { unboxed } from '../base/values/object-maker.js';
import type { Projection, Unread } from '../formats/projection.js';
import { pathsOf } from './lines.js';
import { NO_PATH, noRows, Row } from './position.js';

/** A row's numbers start with its index, time and origin. Its fields follow. */
const FIELDS_FROM = 3;

/** An edge's rows from one sender, in order. */
export type Rows = Row[] | PackedRows;

const roomFor = (numbers: number) => new Float64Array(Buffer.allocUnsafeSlow(8 * numbers).buffer);

/**
 * Projected rows in one array of numbers, which costs the garbage collector nothing and crosses to another thread as it
 * is. A field that is not a number is stored as NaN, which JSON input cannot contain, and its value is the next one in
 * `others`.
 */
export class PackedRows {
  length: number;
  readonly #width: number;
  readonly #unread: Unread;
  #numbers: Float64Array;
  #read = 0;

  /** `paths` is undefined when all are empty. */
  constructor(
    readonly projection: Projection,
    numbers: Float64Array = new Float64Array(0),
    readonly others: unknown[] = [],
    readonly paths?: Order[],
  ) {
    this.#width = FIELDS_FROM + projection.fields.length;
    this.#unread = { others, next: 0 };
    this.#numbers = numbers;
    this.length = (numbers.length / this.#width) | 0;
  }

  static withRoom(projection: Projection, rows: number, paths?: Order[]): PackedRows {
    const packed = new PackedRows(projection, undefined, [], paths);
    packed.#numbers = roomFor(Math.ceil(rows) * packed.#width);
    return packed;
  }

  /** Undefined unless the rows are all of one projection. */
  static of(rows: readonly Row[]): PackedRows | undefined {
    const projection = rows[0].asRead;
    if (typeof projection !== 'object' || rows.some((row) => row.asRead !== projection)) return undefined;
    const packed = PackedRows.withRoom(projection, rows.length, pathsOf(rows));
    for (const row of rows) packed.addRow(row);
    return packed;
  }

  get numbers(): Float64Array {
    return this.#numbers.subarray(0, this.length * this.#width);
  }

  /** The row must be of this projection. Its path is not kept. */
  addRow({ index, time, origin, value }: Row): void {
    const start = this.#extend();
    const numbers = this.#numbers;
    numbers[start] = index;
    numbers[start + 1] = time;
    numbers[start + 2] = origin as number;
    this.projection.pack(value, numbers, start + FIELDS_FROM, this.others);
  }

  /** Adds a scanned line. Each field's value is in `fields` or, where that holds NaN, at the same index in `others`. */
  add(index: number, time: number, origin: number, fields: Float64Array, others: readonly unknown[]): void {
    const start = this.#extend();
    const numbers = this.#numbers;
    numbers[start] = index;
    numbers[start + 1] = time;
    numbers[start + 2] = origin;
    for (let field = 0; field < fields.length; field++) {
      numbers[start + FIELDS_FROM + field] = fields[field];
      if (Number.isNaN(fields[field])) this.others.push(others[field]);
    }
  }

  /** Unpacks the next row. Making each row just before its step takes it keeps rows short-lived. */
  next(): Row {
    const numbers = this.#numbers;
    const { projection, paths } = this;
    const path = paths ? paths[this.#read] : NO_PATH;
    const start = this.#read++ * this.#width;
    const record = projection.unpack(numbers, start + FIELDS_FROM, this.#unread);
    const origin = unboxed(numbers[start + 2]);
    return new Row(numbers[start] | 0, path, record, numbers[start + 1], origin, projection);
  }

  unpack(): Row[] {
    const rows = noRows();
    while (this.#read < this.length) rows.push(this.next());
    return rows;
  }

  /** Adds a row, and returns where its numbers go. */
  #extend(): number {
    const start = this.length++ * this.#width;
    if (start === this.#numbers.length) this.#grow();
    return start;
  }

  #grow(): void {
    const numbers = roomFor(2 * this.length * this.#width);
    numbers.set(this.#numbers);
    this.#numbers = numbers;
  }
}
