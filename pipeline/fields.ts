/** Values that a path does not lead into. */
type Opaque = Date | readonly unknown[] | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | Uint8Array;

/** The names and paths in a value. `Room` has an item for each further level, which bounds a recursive type. */
type Within<V, Room> = unknown extends V
  ? string
  : V extends Opaque
    ? never
    : V extends object
      ? (keyof V & string) | Path<V, Room>
      : never;

/** The paths of two to five names, like `'card.id'`, that lead to values in a `T`. */
export type Path<T, Room = [0, 0, 0, 0]> = Room extends [0, ...infer Less]
  ? {
      [K in keyof T & string]-?: K extends `${string}.${string}` ? never : `${K}.${Within<T[K], Less>}`;
    }[keyof T & string]
  : never;

/** The name of one of `T`'s fields, or a path into one. */
export type Field<T> = unknown extends T ? string : (keyof T & string) | Path<T>;

/** The type of the value at a `Field`. */
export type ValueAt<T, F> = F extends keyof T
  ? T[F]
  : F extends `${infer First extends keyof T & string}.${infer Rest}`
    ? ValueBelow<T[First], Rest>
    : unknown;

type ValueBelow<V, F> = V extends null | undefined ? undefined : ValueAt<V, F>;

/** One field name or a list of them. */
export type Fields<K> = K | readonly K[] | NotAFunction;

/** No value has this type. It is the one that the compiler compares a function with, so its error gives the advice. */
interface NotAFunction {
  // biome-ignore lint/suspicious/noExplicitAny: any other type would add errors about the function's body.
  (record: any): unknown;
  'a key is a field name, not a function: compute it in a map first, and name that field': never;
}

/** A value as a row holds it: a missing one is `null`. */
export type Kept<V> = undefined extends V ? Exclude<V, undefined> | null : V;

/** The key fields of a record, as an object. */
export type KeyOf<T, K extends string> = { [F in K]: Kept<ValueAt<T, F>> };
