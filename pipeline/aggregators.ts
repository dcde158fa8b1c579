import type { Kept, Path, ValueAt } from './fields.js';

declare const result: unique symbol;

/** One field of a window's row, whose value will be an `R`. */
export interface Aggregator<R> {
  readonly [result]: R;
}

type Numeric = number | bigint | null | undefined;
type NumericField<T> = {
  [K in keyof T & string]-?: unknown extends T[K] ? K : T[K] extends Numeric ? K : never;
}[keyof T & string];
type NumericPath<T, P = Path<T>> = P extends string
  ? unknown extends ValueAt<T, P>
    ? P
    : ValueAt<T, P> extends Numeric
      ? P
      : never
  : never;
type Selector<T> = (keyof T & string) | Path<T> | ((record: T) => unknown);
type NumericSelector<T> = NumericField<T> | NumericPath<T> | ((record: T) => Numeric);
type Selected<T, S> = S extends (record: T) => infer V ? V : ValueAt<T, S>;
type Total<V> = [Extract<V, bigint>] extends [never] ? number : number | bigint;
type OrNull<R, V> = [Extract<V, null | undefined>] extends [never] ? R : R | null;

/** The `a` of `fields: (a) => ({ ... })`. A selector is a field name, a path, or a function of the record. */
export interface Aggregators<T> {
  /** The number of records, or of those for which `where` holds. */
  count(where?: (record: T) => unknown): Aggregator<number>;
  sum<S extends NumericSelector<T>>(of: S): Aggregator<Total<Selected<T, S>>>;
  min<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<Total<Selected<T, S>>, Selected<T, S>>>;
  max<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<Total<Selected<T, S>>, Selected<T, S>>>;
  mean<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<number, Selected<T, S>>>;
  first<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>>;
  last<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>>;
  collect<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>[]>;
  countDistinct(of: Selector<T>): Aggregator<number>;
  /** An estimate of `countDistinct` without `null`, in bounded memory. Its standard error is 0.8%. */
  approxDistinct(of: Selector<T>): Aggregator<number>;
  /** Within 1% of the nearest-rank value, in bounded memory. `p` is from 0 to 100. */
  percentile<S extends NumericSelector<T>>(of: S, p: number): Aggregator<OrNull<number, Selected<T, S>>>;
  /** The `n` records with the greatest value, greatest first, ties by arrival. */
  top(n: number, of: NumericSelector<T>): Aggregator<T[]>;
  fold<A, R>(fold: { init: () => A; add: (total: A, record: T) => A; result: (total: A) => R }): Aggregator<R>;
  fold<A>(fold: { init: () => A; add: (total: A, record: T) => A }): Aggregator<NoInfer<A>>;
}

export type Results<F> = { -readonly [K in keyof F]: F[K] extends Aggregator<infer R> ? R : never };

const SELECTING = ['sum', 'min', 'max', 'mean', 'first', 'last', 'collect', 'countDistinct', 'approxDistinct'] as const;

export interface Fold {
  init: () => unknown;
  add: (total: unknown, record: unknown) => unknown;
  result?: (total: unknown) => unknown;
}

type Of = string | ((record: unknown) => unknown);

/** What an `Aggregator` is at run time. */
export type FieldSpec =
  | { kind: 'count' }
  | { kind: 'countWhere'; where: (record: unknown) => unknown }
  | { kind: (typeof SELECTING)[number]; of: Of }
  | { kind: 'percentile'; of: Of; p: number }
  | { kind: 'top'; of: Of; n: number }
  | ({ kind: 'fold' } & Fold);

export const aggregators = {
  count: (where?: () => unknown): FieldSpec =>
    where === undefined ? { kind: 'count' } : { kind: 'countWhere', where },
  percentile: (of: Of, p: number): FieldSpec => ({ kind: 'percentile', of, p }),
  top: (n: number, of: Of): FieldSpec => ({ kind: 'top', of, n }),
  fold: (fold: Fold): FieldSpec => ({ ...fold, kind: 'fold' }),
  ...Object.fromEntries(SELECTING.map((kind) => [kind, (of: string): FieldSpec => ({ kind, of })])),
} as unknown as Aggregators<unknown>;
