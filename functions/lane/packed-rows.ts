import type { Order } from '../../pipeline/order.js';
import { unboxed } from '../../pipeline/values/object-maker.js';
import { groupOfHash, hashed, laneOfGroup, NO_FIELDS_HASH } from './key-groups.js';
import { pathsOf } from './lines.js';
import { NO_PATH, noRows, type Projection, Row } from './position.js';

/** A row's numbers start with its index, time and origin. Its fields follow. */
const FIELDS_FROM = 3;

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

  /** Undefined unless the rows are all of one projection. */
  static of(rows: readonly Row[]): PackedRows | undefined {
    const projection = rows[0].text;
    if (typeof projection !== 'object' || rows.some((row) => row.text !== projection)) return undefined;
    const { fields } = projection;
    const packed = new PackedRows(projection, undefined, [], pathsOf(rows));
    packed.#numbers = roomFor(rows.length * packed.#width);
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
    const start = this.length++ * this.#width;
    if (start === this.#numbers.length) this.#grow();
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
    const sizes = new Int32Array(lanes);
    const laneOf = this.#lanesOf(partitionBy, sizes);
    const dealt = Array.from(sizes, (size) => new PackedRows(this.projection, roomFor(size * this.#width)));
    this.#copyTo(dealt, laneOf, new Int32Array(lanes));
    return dealt;
  }

  #lanesOf(partitionBy: readonly string[], sizes: Int32Array): Int32Array {
    const numbers = this.#numbers;
    const width = this.#width;
    const { others, projection } = this;
    const keys = Int32Array.from(partitionBy, (field) => projection.fields.indexOf(field));
    const places = new Int32Array(projection.fields.length);
    const laneOf = new Int32Array(this.length);
    for (let row = 0, other = 0; row < laneOf.length; row++) {
      const start = row * width + FIELDS_FROM;
      for (let field = 0; field < places.length; field++) {
        if (Number.isNaN(numbers[start + field])) places[field] = other++;
      }
      let hash = NO_FIELDS_HASH;
      for (let key = 0; key < keys.length; key++) {
        const field = keys[key];
        if (field < 0) hash = hashed(hash, null);
        else if (Number.isNaN(numbers[start + field])) hash = hashed(hash, others[places[field]]);
        else hash = hashed(hash, numbers[start + field]);
      }
      laneOf[row] = laneOfGroup(groupOfHash(hash), sizes.length);
      sizes[laneOf[row]]++;
    }
    return laneOf;
  }

  #copyTo(dealt: readonly PackedRows[], laneOf: Int32Array, filled: Int32Array): void {
    const numbers = this.#numbers;
    const width = this.#width;
    for (let row = 0, from = 0, other = 0; row < laneOf.length; row++) {
      const rows = dealt[laneOf[row]];
      const copy = rows.#numbers;
      for (let to = filled[laneOf[row]]++ * width, end = to + width; to < end; to++) {
        copy[to] = numbers[from++];
        if (Number.isNaN(copy[to])) rows.others.push(this.others[other++]);
      }
    }
  }

  #grow(): void {
    const numbers = roomFor(2 * this.length * this.#width);
    numbers.set(this.#numbers);
    this.#numbers = numbers;
  }
}
