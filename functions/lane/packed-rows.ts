import type { Order } from '../../pipeline/order.js';
import { unboxed } from '../../pipeline/values/object-maker.js';
import { groupOfHash, hashed, laneOfGroup, NO_FIELDS_HASH } from './key-groups.js';
import { pathsOf } from './lines.js';
import { NO_PATH, noRows, type Projection, Row } from './position.js';

/** A row's numbers start with its index, time and origin. Its fields follow. */
const FIELDS_FROM = 3;
/** A lane seldom gets more than this many times its share, so its copy seldom has to grow. */
const SPARE_ROOM = 1.25;

/** An edge's rows from one sender, in order. */
export type Rows = Row[] | PackedRows;

const roomFor = (numbers: number) => new Float64Array(Buffer.allocUnsafeSlow(8 * numbers).buffer);

/**
 * Projected rows in one array of numbers, which costs the collector nothing and crosses to another thread as it is.
 * JSON has no NaN, so that stands for a field that is no number: its value is the next of `others`.
 */
export class PackedRows {
  length: number;
  readonly #width: number;
  readonly #values: unknown[];
  #numbers: Float64Array;
  #read = 0;
  #othersRead = 0;

  /** `paths` is undefined when all are empty. */
  constructor(
    readonly projection: Projection,
    numbers: Float64Array = new Float64Array(0),
    readonly others: unknown[] = [],
    readonly paths?: Order[],
  ) {
    this.#width = FIELDS_FROM + projection.fields.length;
    this.#values = projection.fields.map(() => undefined);
    this.#numbers = numbers;
    this.length = (numbers.length / this.#width) | 0;
  }

  static #withRoom(projection: Projection, rows: number, paths?: Order[]): PackedRows {
    const packed = new PackedRows(projection, undefined, [], paths);
    packed.#numbers = roomFor(Math.ceil(rows) * packed.#width);
    return packed;
  }

  /** Undefined unless the rows are all of one projection. */
  static of(rows: readonly Row[]): PackedRows | undefined {
    const projection = rows[0].text;
    if (typeof projection !== 'object' || rows.some((row) => row.text !== projection)) return undefined;
    const { fields } = projection;
    const packed = PackedRows.#withRoom(projection, rows.length, pathsOf(rows));
    const numbers = new Float64Array(fields.length);
    const values = packed.#values;
    for (const { index, time, origin, value } of rows) {
      for (let field = 0; field < fields.length; field++) {
        const held = (value as Record<string, unknown>)[fields[field]];
        numbers[field] = typeof held === 'number' ? held : Number.NaN;
        values[field] = held;
      }
      packed.add(index, time, origin as number, numbers, values);
    }
    return packed;
  }

  get numbers(): Float64Array {
    return this.#numbers.subarray(0, this.length * this.#width);
  }

  /** Keeps the room. */
  clear(): void {
    this.length = this.others.length = this.#read = this.#othersRead = 0;
  }

  /** Each field is in `fields` or, where that has NaN, at the same place in `others`. */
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

  /** Each row once, in order. One that is made just before its step takes it can die young. */
  next(): Row {
    const numbers = this.#numbers;
    const values = this.#values;
    const { projection, paths } = this;
    const path = paths ? paths[this.#read] : NO_PATH;
    const start = this.#read++ * this.#width;
    for (let field = 0; field < values.length; field++) {
      const number = numbers[start + FIELDS_FROM + field];
      values[field] = Number.isNaN(number) ? this.others[this.#othersRead++] : unboxed(number);
    }
    const origin = unboxed(numbers[start + 2]);
    return new Row(numbers[start] | 0, path, projection.make(values), numbers[start + 1], origin, projection);
  }

  unpack(): Row[] {
    const rows = noRows();
    while (this.#read < this.length) rows.push(this.next());
    return rows;
  }

  /** Copies a source's rows, which have no paths, to the lanes that `keyGroupOf` would give them. */
  deal(partitionBy: readonly string[], lanes: number): PackedRows[] {
    const { projection, length } = this;
    const dealt = Array.from({ length: lanes }, () => PackedRows.#withRoom(projection, (SPARE_ROOM * length) / lanes));
    this.#copyTo(
      dealt,
      Int32Array.from(partitionBy, (field) => projection.fields.indexOf(field)),
    );
    return dealt;
  }

  /** `keys` are the places of the key's fields, or -1 for one that no step reads. */
  #copyTo(dealt: readonly PackedRows[], keys: Int32Array): void {
    const numbers = this.#numbers;
    const width = this.#width;
    const { others, length } = this;
    for (let start = 0, other = 0; start < length * width; start += width) {
      let hash = NO_FIELDS_HASH;
      for (let key = 0; key < keys.length; key++) {
        const number = keys[key] < 0 ? Number.NaN : numbers[start + FIELDS_FROM + keys[key]];
        hash = Number.isNaN(number) ? hashed(hash, this.#otherAt(start, keys[key], other)) : hashed(hash, number);
      }
      const rows = dealt[laneOfGroup(groupOfHash(hash), dealt.length)];
      const to = rows.#extend();
      const copy = rows.#numbers;
      for (let at = 0; at < width; at++) {
        const number = numbers[start + at];
        copy[to + at] = number;
        if (Number.isNaN(number)) rows.others.push(others[other++]);
      }
    }
  }

  /** A field that is no number, of the row whose numbers begin at `start` and whose others begin at `first`. */
  #otherAt(start: number, field: number, first: number): unknown {
    let place = first;
    for (let at = 0; at < field; at++) if (Number.isNaN(this.#numbers[start + FIELDS_FROM + at])) place++;
    return field < 0 ? null : this.others[place];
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
