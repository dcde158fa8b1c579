import type { Order } from '../base/order.js';
import type { Origin } from '../base/origin.js';
import { unboxed } from '../base/values/object-maker.js';
import { FIXED_OTHERS, type Projection, type Slots, storeRef } from '../formats/projection.js';
import { FIRST_REF } from '../formats/scan/layout.js';
import { NO_PATH, NO_PLACE, Row } from './position.js';

/**
 * A row takes these slots before those of its fields: its index and its place, as the halves of the first, then its
 * time, then its origin. That is -1 for null, and counts down from -2 through `origins`.
 */
export const FIELDS_FROM = 3;

/**
 * Runs of one key's rows that a step can take at once. No mark, and no other row of the key, comes between two rows of a
 * group, so taking them all at the first one's position changes no result. The rows travel too, because only the step
 * knows whether it has to take them one by one after all, as when they are late.
 */
export interface Groups {
  /** For each group, in order: its first row, how many it has, and a partial result for each of the step's fields. */
  partials: Float64Array;
  /** For each row, the next of its group. */
  links: Uint32Array;
}

export const PARTIALS_FROM = 2;

/** An edge's rows from one sender, in order. */
export type Rows = Row[] | PackedRows;

const roomFor = (numbers: number) => new Float64Array(Buffer.allocUnsafeSlow(8 * numbers).buffer);

/** Rows of one projection, in slots. */
export class PackedRows implements Slots {
  length: number;
  refs: Int32Array;
  /** Set by a `Combiner`. */
  groups: Groups | undefined;
  readonly #width: number;
  /** For each of the `others` of the batch that rows were last added from: its index in this one's, or 0. */
  #adopted = new Int32Array(0);
  #adoptedFrom: unknown[] | undefined;

  /** `paths` is undefined while all are empty. */
  constructor(
    readonly projection: Projection,
    public numbers: Float64Array = new Float64Array(0),
    readonly others: unknown[] = [...FIXED_OTHERS],
    public paths?: Order[],
    /** The origins that are strings. */
    readonly origins: string[] = [],
  ) {
    this.#width = FIELDS_FROM + projection.width;
    this.refs = new Int32Array(numbers.buffer);
    this.length = (numbers.length / this.#width) | 0;
  }

  static withRoom(projection: Projection, rows: number): PackedRows {
    const packed = new PackedRows(projection, roomFor(Math.ceil(rows) * (FIELDS_FROM + projection.width)));
    packed.length = 0;
    return packed;
  }

  /** The slots that are in use. */
  get filled(): Float64Array {
    return this.numbers.subarray(0, this.length * this.#width);
  }

  /** Keeps the projection's fields of the row's value. */
  addRow({ index, path, place, time, origin, value }: Row): void {
    if (path.length > 0) this.paths ??= new Array(this.length).fill(NO_PATH);
    this.projection.pack(value, this, this.#extend(index, path, place, time, origin));
  }

  /** Adds a scanned line, whose slots are at `start` in `scanned`. */
  addScanned(index: number, place: number, time: number, origin: Origin, scanned: Slots, start: number): void {
    const to = this.#extend(index, NO_PATH, place, time, origin);
    const { numbers } = scanned;
    for (let slot = 0; slot < this.#width - FIELDS_FROM; slot++) {
      const number = numbers[start + slot];
      if (!Number.isNaN(number)) this.numbers[to + slot] = number;
      else storeRef(this, to + slot, this.#adopt(scanned.others, scanned.refs[2 * (start + slot)]));
    }
  }

  indexAt(at: number): number {
    return this.refs[2 * at * this.#width];
  }

  /** Unpacks a row. Making each row just before its step takes it keeps rows short-lived. */
  at(at: number): Row {
    const { numbers, refs, projection, paths } = this;
    const start = at * this.#width;
    const place = refs[2 * start + 1];
    const origin = numbers[start + 2];
    return new Row(
      refs[2 * start],
      paths ? paths[at] : NO_PATH,
      projection.unpack(this, start + FIELDS_FROM),
      numbers[start + 1],
      origin >= 0 ? unboxed(origin) : origin === -1 ? null : this.origins[-origin - 2],
      place === NO_PLACE ? undefined : projection,
      place,
    );
  }

  /** A string that repeats in a scanned batch is kept only once here too. */
  #adopt(others: unknown[], ref: number): number {
    if (ref < FIRST_REF) return ref;
    if (others !== this.#adoptedFrom) {
      this.#adoptedFrom = others;
      this.#adopted = new Int32Array(others.length);
    }
    this.#adopted[ref] ||= this.others.push(others[ref]) - 1;
    return this.#adopted[ref];
  }

  /** Adds a row, and returns where its fields go. */
  #extend(index: number, path: Order, place: number, time: number, origin: Origin): number {
    const start = this.length++ * this.#width;
    if (start === this.numbers.length) this.#grow();
    this.paths?.push(path);
    const { numbers, refs } = this;
    refs[2 * start] = index;
    refs[2 * start + 1] = place;
    numbers[start + 1] = time;
    numbers[start + 2] = typeof origin === 'number' ? origin : this.#originCode(origin);
    return start + FIELDS_FROM;
  }

  #originCode(origin: string | null): number {
    if (origin === null) return -1;
    const { origins } = this;
    if (origins.length === 0 || origin !== origins[origins.length - 1]) origins.push(origin);
    return -1 - origins.length;
  }

  #grow(): void {
    const { refs } = this;
    this.numbers = roomFor(2 * this.length * this.#width);
    this.refs = new Int32Array(this.numbers.buffer);
    this.refs.set(refs);
  }
}
