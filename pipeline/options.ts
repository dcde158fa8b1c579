import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ColumnType } from '../formats/format.js';
import type { FormatName } from '../formats/registry.js';
import type { Duration } from './duration.js';

/** The name of one of `T`'s fields. */
export type Field<T> = unknown extends T ? string : keyof T & string;
/** One field name or a list of them. */
export type Fields<K> = K | readonly K[] | NotAFunction;

/** No value has this type. It is the one that the compiler compares a function with, so its error gives the advice. */
interface NotAFunction {
  // biome-ignore lint/suspicious/noExplicitAny: any other type would add errors about the function's body.
  (record: any): unknown;
  'a key is a field name, not a function: compute it in a map first, and name that field': never;
}

/** The key fields of a record, as an object. A missing one is `null`. */
export type KeyOf<T, K extends string> = {
  [F in K]: F extends keyof T ? (undefined extends T[F] ? Exclude<T[F], undefined> | null : T[F]) : unknown;
};

/** An intersection, shown as one object type. */
export type Flat<T> = { [K in keyof T]: T[K] } & unknown;

export interface StepOptions {
  /** Promises that whatever the step's functions change outside themselves (a cache, a client) never affects results. */
  stateless?: boolean;
}

export interface ForwardOptions<T, U> extends StepOptions {
  /** Fields passed on unchanged. Saves a shuffle before a later step keyed by them; a false claim fails the run. */
  forwards?: readonly NoInfer<Field<T> & Field<U>>[];
}

export interface SourceOptions<T, Raw = string> extends StepOptions {
  /** By default from the file's extension, else `'jsonl'`. */
  format?: FormatName;
  /** Types of CSV columns. Other cells stay strings. */
  columns?: Readonly<Record<string, ColumnType>>;
  /** Turns a raw value into a record; `undefined` skips it. */
  parse?(raw: Raw): T | undefined;
  /** Any Standard Schema, such as zod's. Its output is the record. */
  schema?: StandardSchemaV1<unknown, T>;
  eventTime?: NoInfer<Field<T>> | ((record: NoInfer<T>) => number | bigint | string | Date);
  /** The unit of numeric event times. Default `'ms'`. */
  timeUnit?: 'ms' | 's';
  /** How far the clock trails the highest event time. Default 0. */
  lateness?: Duration;
}

/** What a `process` step can see and do for the current key. */
export interface Context<State, Out, Key = Record<string, unknown>> {
  readonly key: Key;
  state: State;
  /** The record's time or the timer's, in epoch milliseconds. */
  readonly time: number;
  emit(output: Out): void;
  /** Calls `onTimer` when the clock reaches `time`, in epoch milliseconds. */
  setTimer(time: number): void;
  clearTimer(time: number): void;
  /** Forgets this key's state and timers. */
  clear(): void;
}
