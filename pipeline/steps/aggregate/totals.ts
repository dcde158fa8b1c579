import { type KeyId, keyObjectOf, keyValuesOf } from '../../../base/keys.js';
import { copyValue } from '../../../base/values/check.js';
import { objectMaker } from '../../../base/values/object-maker.js';
import type { FieldMoves } from '../../../state/schema.js';
import { addMissing } from '../../counts.js';
import type { Window } from '../../windows.js';
import { settled } from '../checks.js';
import type { Names, Outlet } from '../kind.js';
import type { Accumulator } from './accumulator.js';
import { accumulatorOf } from './accumulators.js';
import type { Field } from './fields.js';
import { inputOf } from './inputs.js';

export interface Revisions {
  earlyMs: number | undefined;
  allowLateMs: number | undefined;
}

export const isRevised = ({ earlyMs, allowLateMs }: Revisions) => earlyMs !== undefined || allowLateMs !== undefined;

export type Emitted = 'early' | 'onTime' | 'late';

export interface Aggregate extends Revisions {
  partitionBy: Names;
  window: Window;
  fields: readonly Field[];
}

/** The fields of a row that come before the declared ones. */
export const leadingFieldsOf = (step: Aggregate): Names => [
  ...step.partitionBy,
  ...(step.window.kind === 'count' ? [] : ['windowStart', 'windowEnd']),
  ...(isRevised(step) ? ['emitted'] : []),
];

type Inputs = readonly unknown[];

const NO_EXTRA: readonly number[] = [];

/** A record's field is counted as missing once, however many aggregates read it and even if it is also a key. */
function missingCounter({ partitionBy, fields }: Aggregate, field: Field, { counts }: Outlet): () => void {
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
  /** The number of fields. */
  readonly count: number;
  private readonly onlyCounts: boolean;
  readonly hasFolds: boolean;
  /** Whether two sessions can be made one without their records. */
  readonly allMerge: boolean;
  readonly #readers: ((record: unknown) => unknown)[];
  readonly #accumulators: Accumulator<unknown, unknown>[];
  /** Places among the fields: of the folds, those that merge, the rest, and all that are not folds. */
  readonly #folds: number[];
  readonly #merging: number[];
  readonly #rest: number[];
  readonly #builtIn: number[];
  readonly #inputs: unknown[] = [];
  readonly #folded: unknown[] = [];
  /** A row's values. It starts with no number in it, so V8 never has to change its kind. */
  readonly #values: unknown[];
  readonly #makeRow: ReturnType<typeof objectMaker>;

  constructor(
    private readonly step: Aggregate,
    private readonly outlet: Outlet,
  ) {
    this.#accumulators = step.fields.map((field) => accumulatorOf(field, () => outlet.stamp()));
    const placesOf = (isWanted: (kind: string, merges: boolean) => boolean) =>
      step.fields.flatMap(({ kind }, at) =>
        isWanted(kind, kind !== 'fold' && !!this.#accumulators[at].merge) ? at : [],
      );
    this.#folds = placesOf((kind) => kind === 'fold');
    this.#merging = placesOf((_, merges) => merges);
    this.#rest = placesOf((kind, merges) => kind !== 'fold' && !merges);
    this.#builtIn = placesOf((kind) => kind !== 'fold');
    this.count = step.fields.length;
    this.onlyCounts = step.fields.every(({ kind }) => kind === 'count');
    this.allMerge = this.#merging.length === this.count;
    this.hasFolds = this.#folds.length > 0;
    const names = [...leadingFieldsOf(step), ...step.fields.map((field) => field.name)];
    this.#makeRow = objectMaker(names);
    this.#values = names.map(() => undefined);
    this.#readers = step.fields.map((field) => inputOf(field, missingCounter(step, field, outlet)));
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
  add(totals: unknown[], inputs: Inputs, builtIn = this.#builtIn): void {
    if (this.onlyCounts) {
      for (let at = 0; at < this.#accumulators.length; at++) (totals[at] as number)++;
      return;
    }
    const accumulators = this.#accumulators;
    // Folds are the user's and may throw, so they all run before anything is assigned.
    for (const at of this.#folds) this.#folded[at] = settled(accumulators[at].add(totals[at], inputs[at]));
    for (const at of this.#folds) totals[at] = this.#folded[at];
    for (const at of builtIn) totals[at] = accumulators[at].add(totals[at], inputs[at]);
  }

  /** Whether every sum is still whole and far from being rounded, so that the order of adding cannot show. */
  canAddCombined(totals: readonly unknown[]): boolean {
    const { fields } = this.step;
    for (let at = 0; at < fields.length; at++) {
      const { kind } = fields[at];
      const sum = kind === 'sum' ? totals[at] : kind === 'mean' ? (totals[at] as unknown[])[0] : 0;
      if (!Number.isInteger(sum) || Math.abs(sum as number) > 2 ** 52) return false;
    }
    return true;
  }

  addCombined(totals: unknown[], count: number, partials: Inputs): void {
    const { fields } = this.step;
    for (let at = 0; at < fields.length; at++) {
      const { kind } = fields[at];
      if (kind === 'count') (totals[at] as number) += count;
      else if (kind === 'sum') (totals[at] as number) += partials[at] as number;
      else if (kind !== 'mean') totals[at] = this.#accumulators[at].add(totals[at], partials[at]);
      else {
        const [sum, before] = totals[at] as number[];
        totals[at] = [sum + (partials[at] as number), before + count];
      }
    }
  }

  // The next five serve sessions, which keep up to date only their folds and the fields that merge.

  addToSession(totals: unknown[], inputs: Inputs): void {
    this.add(totals, inputs, this.#merging);
  }

  /** Takes over those of another session's totals that merge. */
  merge(totals: unknown[], other: readonly unknown[]): void {
    for (const at of this.#merging) totals[at] = this.#accumulators[at].merge?.(totals[at], other[at]);
  }

  /** What a session's log must keep of a record's inputs. */
  logged(inputs: Inputs): Inputs {
    const kept = inputs.slice();
    for (const at of this.#merging) kept[at] = null;
    return kept;
  }

  /** Folds a log into the totals, having first taken the folds of `from` over. */
  fold(totals: unknown[], log: readonly Inputs[], from = totals): void {
    for (const at of this.#folds) totals[at] = from[at];
    this.#replay(totals, log, this.#folds);
  }

  /** Works out the fields that are not folds and do not merge, from a session's whole log. */
  addUpTheRest(totals: unknown[], log: readonly Inputs[]): void {
    for (const at of this.#rest) totals[at] = this.#accumulators[at].init();
    this.#replay(totals, log, this.#rest);
  }

  #replay(totals: unknown[], log: readonly Inputs[], places: readonly number[]): void {
    for (const inputs of log) {
      for (const at of places)
        if (at in inputs) totals[at] = settled(this.#accumulators[at].add(totals[at], inputs[at]));
    }
  }

  /** Stored totals in today's order. A new field starts empty. */
  migrate(stored: readonly unknown[], { from, storedCount }: FieldMoves): unknown[] {
    const totals = from.map((place, at) => (place < 0 ? settled(this.#accumulators[at].init()) : stored[place]));
    return totals.concat(stored.slice(storedCount));
  }

  /** The row that a window would give now, without `emitted`. A fold's `result` may change the totals. */
  rowSoFar(id: KeyId, totals: readonly unknown[], windowStart?: number, windowEnd?: number): object {
    const results = this.step.fields.map(({ name }, at) => {
      const { result } = this.#accumulators[at];
      return [name, result ? settled(result(totals[at])) : totals[at]];
    });
    const bounds = windowStart !== undefined && { windowStart, windowEnd };
    return { ...keyObjectOf(id, this.step.partitionBy), ...bounds, ...Object.fromEntries(results) };
  }

  /** Emits a window's row. `start` and `end` are left out for a count window, and `emitted` if it is the only row. */
  emit(id: KeyId, totals: readonly unknown[], time: number, start?: number, end?: number, emitted?: Emitted): void {
    const values = this.#values;
    const key = keyValuesOf(id);
    let filled = 0;
    for (; filled < this.step.partitionBy.length; filled++) values[filled] = key[filled];
    if (start !== undefined) {
      values[filled++] = start;
      values[filled++] = end;
    }
    if (emitted) values[filled++] = emitted;
    try {
      for (let at = 0; at < this.#accumulators.length; at++, filled++) {
        const { result } = this.#accumulators[at];
        // A fold's `result` may change its total, which a window that gives several rows still needs.
        const total = emitted && result && this.#folds.includes(at) ? copyValue(totals[at]) : totals[at];
        values[filled] = copyValue(result ? settled(result(total)) : total);
      }
      this.outlet.emit(this.#makeRow(values), time, null);
    } catch (thrown) {
      this.outlet.reject(thrown, this.#makeRow(values.fill(undefined, filled)), null);
    }
  }
}
