declare const result: unique symbol;

/** One field of a window's row, whose value will be an `R`. */
export interface Aggregator<R> {
  readonly [result]: R;
}

type Numeric = number | bigint | null | undefined;
type NumericField<T> = {
  [K in keyof T & string]-?: unknown extends T[K] ? K : T[K] extends Numeric ? K : never;
}[keyof T & string];
type Selector<T> = (keyof T & string) | ((record: T) => unknown);
type NumericSelector<T> = NumericField<T> | ((record: T) => Numeric);
type Selected<T, S> = S extends (record: T) => infer V ? V : S extends keyof T ? T[S] : never;
type Kept<V> = undefined extends V ? Exclude<V, undefined> | null : V;
type Total<V> = [Extract<V, bigint>] extends [never] ? number : number | bigint;
type OrNull<R, V> = [Extract<V, null | undefined>] extends [never] ? R : R | null;

/** The `a` of `fields: (a) => ({ ... })`. A selector is a field name or a function of the record. */
export interface Aggregators<T> {
  count(): Aggregator<number>;
  sum<S extends NumericSelector<T>>(of: S): Aggregator<Total<Selected<T, S>>>;
  min<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<Total<Selected<T, S>>, Selected<T, S>>>;
  max<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<Total<Selected<T, S>>, Selected<T, S>>>;
  mean<S extends NumericSelector<T>>(of: S): Aggregator<OrNull<number, Selected<T, S>>>;
  first<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>>;
  last<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>>;
  collect<S extends Selector<T>>(of: S): Aggregator<Kept<Selected<T, S>>[]>;
  countDistinct(of: Selector<T>): Aggregator<number>;
  fold<A, R>(fold: { init: () => A; add: (total: A, record: T) => A; result: (total: A) => R }): Aggregator<R>;
  fold<A>(fold: { init: () => A; add: (total: A, record: T) => A }): Aggregator<NoInfer<A>>;
}

export type Results<F> = { -readonly [K in keyof F]: F[K] extends Aggregator<infer R> ? R : never };

const SELECTING = ['sum', 'min', 'max', 'mean', 'first', 'last', 'collect', 'countDistinct'] as const;

export interface Fold {
  init: () => unknown;
  add: (total: unknown, record: unknown) => unknown;
  result?: (total: unknown) => unknown;
}

/** What an `Aggregator` is at run time. */
export type FieldSpec =
  | { kind: 'count' }
  | { kind: (typeof SELECTING)[number]; of: string | ((record: unknown) => unknown) }
  | ({ kind: 'fold' } & Fold);

export const aggregators = {
  count: (): FieldSpec => ({ kind: 'count' }),
  fold: (fold: Fold): FieldSpec => ({ ...fold, kind: 'fold' }),
  ...Object.fromEntries(SELECTING.map((kind) => [kind, (of: string): FieldSpec => ({ kind, of })])),
} as unknown as Aggregators<unknown>;
