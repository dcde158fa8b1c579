import type { FieldSpec } from '../aggregators.js';
import { describeType, fieldOf, isRecord, type KeyId, keyValuesOf } from '../keys.js';
import type { Step } from '../step.js';
import { copyValue } from '../values/check.js';
import { encodeValue } from '../values/codec.js';
import { objectMaker } from '../values/object-maker.js';
import { type Outlet, settled } from './operator.js';

type Numeric = number | bigint;
type Field = FieldSpec & { name: string };

/** One kind of aggregate. `add` cannot throw: `inputOf` has already refused what it could not take. */
interface Accumulator<Total = never, Input = never> {
  init(): unknown;
  add(total: Total, input: Input): unknown;
  result?(total: Total): unknown;
}

function plus(a: Numeric, b: Numeric): Numeric {
  if (typeof a === 'number' && typeof b === 'number') return a + b;
  const isWhole = (it: Numeric) => typeof it === 'bigint' || Number.isInteger(it);
  return isWhole(a) && isWhole(b) ? BigInt(a) + BigInt(b) : Number(a) + Number(b);
}

const extreme = (beats: (a: Numeric, b: Numeric) => boolean): Accumulator<Numeric | null, Numeric | null> => ({
  init: () => null,
  add: (best, input) => (input !== null && (best === null || Number.isNaN(input) || beats(input, best)) ? input : best),
});

const ACCUMULATORS: Record<Exclude<FieldSpec['kind'], 'fold'>, Accumulator> = {
  count: { init: () => 0, add: (count: number) => count + 1 },
  sum: { init: () => 0, add: (sum: Numeric, input: Numeric | null) => (input === null ? sum : plus(sum, input)) },
  min: extreme((a, b) => a < b),
  max: extreme((a, b) => a > b),
  mean: {
    init: () => [0, 0],
    add: (pair: [Numeric, number], input: Numeric | null) =>
      input === null ? pair : [plus(pair[0], input), pair[1] + 1],
    result: ([sum, count]: [Numeric, number]) => (count === 0 ? null : Number(sum) / count),
  },
  first: { init: () => undefined, add: (first: unknown, input: unknown) => (first === undefined ? input : first) },
  last: { init: () => null, add: (_last, input) => input },
  collect: {
    init: () => [],
    add(list: unknown[], input: unknown) {
      list.push(input);
      return list;
    },
  },
  countDistinct: {
    init: () => new Set(),
    add: (seen: Set<unknown>, input: unknown) => seen.add(input),
    result: (seen: Set<unknown>) => seen.size,
  },
};

const NO_EXTRA: readonly number[] = [];
const NUMERIC = new Set(['sum', 'min', 'max', 'mean']);

/** Reads what one aggregate takes from a record. */
function inputOf(field: Field): (record: unknown) => unknown {
  if (field.kind === 'count') return () => null;
  if (field.kind === 'fold') return (record) => record;
  const { of, kind, name } = field;
  const isNumeric = NUMERIC.has(kind);
  return (record) => {
    const input =
      (typeof of !== 'string' ? settled(of(record)) : isRecord(record) ? fieldOf(record, of) : null) ?? null;
    if (input === null || typeof input === 'number' || typeof input === 'bigint') return input;
    if (isNumeric) throw new TypeError(`field "${name}": ${kind} needs numbers, but was given ${describeType(input)}`);
    // Encoded, so that equal objects are one entry in a Set and no string is mistaken for one.
    return kind === 'countDistinct' ? encodeValue(input) : input;
  };
}

/** An `aggregate` step's fields: what they take from a record, how they add up, and the row they make. */
export class Totals {
  /** Counts merge by adding, so they need no record of what went into them. */
  readonly onlyCounts: boolean;
  readonly #readers: ((record: unknown) => unknown)[];
  readonly #accumulators: Accumulator<unknown, unknown>[];
  /** The places of the folds among the fields, and of the rest. */
  readonly #folds: number[];
  readonly #others: number[];
  readonly #inputs: unknown[] = [];
  readonly #folded: unknown[] = [];
  /** A row's values. It starts with no number in it, so V8 never has to change its kind. */
  readonly #values: unknown[];
  readonly #makeRow: ReturnType<typeof objectMaker>;

  constructor(
    private readonly step: Step<'aggregate'>,
    private readonly outlet: Outlet,
  ) {
    this.onlyCounts = step.fields.every((field) => field.kind === 'count');
    this.#folds = step.fields.flatMap((field, at) => (field.kind === 'fold' ? [at] : []));
    this.#others = step.fields.flatMap((field, at) => (field.kind === 'fold' ? [] : [at]));
    const bounds = step.window.kind === 'count' ? [] : ['windowStart', 'windowEnd'];
    const names = [...step.partitionBy, ...bounds, ...step.fields.map((field) => field.name)];
    this.#makeRow = objectMaker(names);
    this.#values = names.map(() => undefined);
    this.#readers = step.fields.map(inputOf);
    this.#accumulators = step.fields.map((field) => (field.kind === 'fold' ? field : ACCUMULATORS[field.kind]));
  }

  /** Throws before any total has changed, so that a window takes a record whole or not at all. Reuses its array. */
  inputsOf(record: unknown): readonly unknown[] {
    if (this.onlyCounts) return this.#inputs;
    for (let at = 0; at < this.#readers.length; at++) this.#inputs[at] = this.#readers[at](record);
    return this.#inputs;
  }

  /** Fresh totals, with `extra` after them. */
  start(extra: readonly number[] = NO_EXTRA): unknown[] {
    const { length } = this.#accumulators;
    const totals = new Array<unknown>(length + extra.length);
    for (let at = 0; at < length; at++) totals[at] = this.onlyCounts ? 0 : settled(this.#accumulators[at].init());
    for (let at = 0; at < extra.length; at++) totals[length + at] = extra[at];
    return totals;
  }

  /** Here and in `emit`, whatever follows the totals in their array is left alone. */
  add(totals: unknown[], inputs: readonly unknown[]): void {
    if (this.onlyCounts) {
      for (let at = 0; at < this.#accumulators.length; at++) (totals[at] as number)++;
      return;
    }
    const accumulators = this.#accumulators;
    // Folds are the user's and may throw, so they all run before anything is assigned.
    for (const at of this.#folds) this.#folded[at] = settled(accumulators[at].add(totals[at], inputs[at]));
    for (const at of this.#folds) totals[at] = this.#folded[at];
    for (const at of this.#others) totals[at] = accumulators[at].add(totals[at], inputs[at]);
  }

  /** Emits a window's row. `start` and `end` are left out for a count window. */
  emit(id: KeyId, totals: readonly unknown[], time: number, start?: number, end?: number): void {
    const values = this.#values;
    const key = keyValuesOf(id);
    let filled = 0;
    for (; filled < this.step.partitionBy.length; filled++) values[filled] = key[filled];
    if (start !== undefined) {
      values[filled++] = start;
      values[filled++] = end;
    }
    try {
      for (let at = 0; at < this.#accumulators.length; at++, filled++) {
        const { result } = this.#accumulators[at];
        values[filled] = copyValue(result ? settled(result(totals[at])) : totals[at]);
      }
      this.outlet.emit(this.#makeRow(values), time, null);
    } catch (thrown) {
      this.outlet.reject(thrown, this.#makeRow(values.fill(undefined, filled)), null);
    }
  }
}
