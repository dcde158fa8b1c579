import type { FieldSpec } from '../aggregators.js';
import { addMissing } from '../counts.js';
import { describeType, fieldOf, isRecord, type KeyId, keyValuesOf } from '../keys.js';
import type { FieldMoves } from '../state-schema.js';
import type { Step } from '../step.js';
import { copyValue } from '../values/check.js';
import { encodeValue } from '../values/codec.js';
import { objectMaker } from '../values/object-maker.js';
import { type Outlet, settled } from './operator.js';
import { type Numeric, plus, type Sum, totalOf } from './sum.js';

type Field = FieldSpec & { name: string };

/** One kind of aggregate. `add` cannot throw: `inputOf` has already refused what it could not take. */
interface Accumulator<Total = never, Input = never> {
  init(): unknown;
  add(total: Total, input: Input): unknown;
  result?(total: Total): unknown;
}

const extreme = (beats: (a: Numeric, b: Numeric) => boolean): Accumulator<Numeric | null, Numeric | null> => ({
  init: () => null,
  add: (best, input) => (input !== null && (best === null || Number.isNaN(input) || beats(input, best)) ? input : best),
});

const ACCUMULATORS: Record<Exclude<FieldSpec['kind'], 'fold'>, Accumulator> = {
  count: { init: () => 0, add: (count: number) => count + 1 },
  sum: {
    init: () => 0,
    add: (sum: Sum, input: Numeric | null) => (input === null ? sum : plus(sum, input)),
    result: totalOf,
  },
  min: extreme((a, b) => a < b),
  max: extreme((a, b) => a > b),
  mean: {
    init: () => [0, 0],
    add: (pair: [Sum, number], input: Numeric | null) => (input === null ? pair : [plus(pair[0], input), pair[1] + 1]),
    result: ([sum, count]: [Sum, number]) => (count === 0 ? null : Number(totalOf(sum)) / count),
  },
  first: {
    init: () => undefined,
    add: (first: unknown, input: unknown) => (first === undefined ? input : first),
    result: (first: unknown) => first ?? null,
  },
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
function inputOf(field: Field, onMissing: () => void): (record: unknown) => unknown {
  if (field.kind === 'count') return () => null;
  if (field.kind === 'fold') return (record) => record;
  const { of, kind, name } = field;
  const isNumeric = NUMERIC.has(kind);
  return (record) => {
    const input =
      (typeof of !== 'string' ? settled(of(record)) : isRecord(record) ? fieldOf(record, of) : null) ?? null;
    if (typeof input === 'number' || typeof input === 'bigint') return input;
    if (input === null) {
      onMissing();
      return null;
    }
    if (isNumeric) throw new TypeError(`field "${name}": ${kind} needs numbers, but was given ${describeType(input)}`);
    // Encoded, so that equal objects are one entry in a Set and no string is mistaken for one.
    return kind === 'countDistinct' ? encodeValue(input) : input;
  };
}

/** A record's field is counted as missing once, however many aggregates read it and even if it is also a key. */
function missingCounter({ partitionBy, fields }: Step<'aggregate'>, field: Field, { counts }: Outlet): () => void {
  const of = 'of' in field ? field.of : undefined;
  if (typeof of !== 'string') return () => addMissing(counts, 'selector', field.name);
  const isFirst = !partitionBy.includes(of) && fields.find((other) => 'of' in other && other.of === of) === field;
  return isFirst ? () => addMissing(counts, 'field', of) : () => {};
}

/** What a stored record added to each of today's fields. It has a hole for a field that it came too early for. */
export function movedInputs(stored: readonly unknown[], { from }: FieldMoves): unknown[] {
  const inputs = new Array<unknown>(from.length);
  for (const [at, place] of from.entries()) if (place in stored) inputs[at] = stored[place];
  return inputs;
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
    this.#readers = step.fields.map((field) => inputOf(field, missingCounter(step, field, outlet)));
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

  /** The totals of several sessions together. Counts are added, and the rest is worked out again from the log. */
  merge(sessions: readonly { totals: unknown[] }[], log: readonly { inputs: readonly unknown[] }[]): unknown[] {
    const merged = this.start();
    for (const [at, { kind }] of this.step.fields.entries()) {
      if (kind === 'count') merged[at] = sessions.reduce((count, { totals }) => count + (totals[at] as number), 0);
    }
    const replayed = [...this.#folds, ...this.#others.filter((at) => this.step.fields[at].kind !== 'count')];
    for (const { inputs } of log) {
      for (const at of replayed) {
        if (at in inputs) merged[at] = settled(this.#accumulators[at].add(merged[at], inputs[at]));
      }
    }
    return merged;
  }

  /** Stored totals in today's order. A new field starts empty. */
  migrate(stored: readonly unknown[], { from, storedCount }: FieldMoves): unknown[] {
    const totals = from.map((place, at) => (place < 0 ? settled(this.#accumulators[at].init()) : stored[place]));
    return totals.concat(stored.slice(storedCount));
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
