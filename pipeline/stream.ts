import { PipelineError } from '../base/errors.js';
import type { AggregateOptions, AggregateRow } from './aggregate-options.js';
import type { Aggregator } from './aggregators.js';
import type { Duration } from './duration.js';
import type { Field, Fields, KeyOf } from './fields.js';
import type { JoinOptions, JoinType, LookupOptions } from './join-options.js';
import type { MatchOptions, MatchRow, PatternStage } from './match-options.js';
import type { Context, ForwardOptions, StepOptions, VersionOptions } from './options.js';
import type { Scope } from './scope.js';
import { type Input, type KindName, OUTPUT, type Step } from './step.js';
import { LATE, OUT } from './steps/kind.js';
import type { BroadcastEnrichOptions, KeyedEnrichOptions, Table } from './table.js';
import type { Window } from './windows.js';

/** A stream whose step can receive records too late to use. Unless `late` is used, they are dead letters. */
export type StreamWithLate<T, Late> = Stream<T> & { readonly late: Stream<Late> };

export function outputOf(stream: unknown, user: string): Input {
  const output = (stream as { [OUTPUT]?: Input } | null | undefined)?.[OUTPUT];
  if (!output) throw new PipelineError([`step "${user}" was given something that is not a stream.`]);
  return output;
}

/** The records that leave one step. Each method adds a step; using a stream twice broadcasts it. */
export class Stream<T> {
  readonly #scope: Scope;

  /** Streams come from `pipeline.source()` and from other streams. */
  constructor(scope: Scope, step: Step, port: string = OUT) {
    this.#scope = scope;
    Object.defineProperty(this, OUTPUT, { value: { step, port } });
  }

  map<U>(name: string, fn: (record: T) => U, options?: ForwardOptions<T, U>): Stream<U> {
    return this.#then('map', name, { ...options, fn });
  }

  flatMap<U>(name: string, fn: (record: T) => Iterable<U>, options?: ForwardOptions<T, U>): Stream<U> {
    return this.#then('flatMap', name, { ...options, fn });
  }

  filter<U extends T>(name: string, fn: (record: T) => record is U, options?: StepOptions): Stream<U>;
  filter(name: string, fn: (record: T) => unknown, options?: StepOptions): Stream<T>;
  filter(name: string, fn: (record: T) => unknown, options?: StepOptions): Stream<T> {
    return this.#then('filter', name, { ...options, fn });
  }

  /** Up to `concurrency` calls (default 8) overlap in each lane; results keep their order. */
  mapAsync<U>(
    name: string,
    fn: (record: T) => PromiseLike<U> | U,
    options?: ForwardOptions<T, U> & { concurrency?: number; retries?: number },
  ): Stream<U> {
    return this.#then('mapAsync', name, { ...options, fn });
  }

  /** Keeps a state per key and gives one output per record. */
  scan<State, Out>(
    name: string,
    options: ForwardOptions<T, Out> &
      VersionOptions<State> & {
        partitionBy?: Fields<Field<T>>;
        init: () => State;
        step: (state: State, record: T) => readonly [NoInfer<State>, Out];
        ttl?: Duration;
      },
  ): Stream<Out> {
    return this.#then('scan', name, options);
  }

  /** Keeps a state and timers per key and emits any number of outputs. */
  process<State, Out, K extends Field<T> = Field<T>>(
    name: string,
    options: ForwardOptions<T, Out> &
      VersionOptions<State> & {
        partitionBy?: Fields<K>;
        init: () => State;
        onRecord: (record: T, context: Context<State, Out, KeyOf<T, NoInfer<K>>>) => void;
        onTimer?: (time: number, context: Context<State, Out, KeyOf<T, NoInfer<K>>>) => void;
        ttl?: Duration;
      },
  ): Stream<Out> {
    return this.#then('process', name, options);
  }

  /** Gives one row per key and window: the key fields, the window's bounds, then `fields`. */
  aggregate<
    F extends Record<string, Aggregator<unknown>>,
    W extends Window,
    K extends Field<T> = never,
    Early extends Duration | undefined = undefined,
    AllowLate extends Duration | undefined = undefined,
  >(
    name: string,
    options: AggregateOptions<T, F, W, K, Early, AllowLate>,
  ): StreamWithLate<AggregateRow<T, F, W, K, Early | AllowLate>, T> {
    return this.#withLate(this.#add('aggregate', name, options));
  }

  /** Passes the first record of each key. */
  distinct(name: string, options: { partitionBy: Fields<Field<T>>; ttl?: Duration }): Stream<T> {
    return this.#then('distinct', name, options);
  }

  /** Gathers records into arrays of `size`, or of whatever arrived within `time`. */
  batch(name: string, options: { size?: number; time?: Duration }): Stream<T[]> {
    return this.#then('batch', name, options);
  }

  /** Sends each record to the branch that `fn` names. */
  route<const B extends string>(
    name: string,
    fn: (record: T) => NoInfer<B>,
    branches: readonly B[],
    options?: StepOptions,
  ): Record<B, Stream<T>> {
    const step = this.#add('route', name, { ...options, fn, branches });
    const streams = branches.map((branch) => [branch, new Stream(this.#scope, step, branch)]);
    return Object.fromEntries(streams);
  }

  union<Others extends unknown[]>(
    name: string,
    ...others: { [I in keyof Others]: Stream<Others[I]> }
  ): Stream<T | Others[number]> {
    return new Stream(this.#scope, this.#add('union', name, {}, others));
  }

  /** Pairs records with equal keys whose times are close. An outer `type` also gives those that found no partner. */
  join<R, Out, Type extends JoinType = 'inner'>(
    name: string,
    other: Stream<R>,
    options: JoinOptions<T, R, Out, Type>,
  ): StreamWithLate<Out, T | R> {
    return this.#withLate(this.#add('join', name, options, [other]));
  }

  /** Combines each record with the latest record of `other` that is not after it. */
  lookup<R, Out>(name: string, other: Stream<R>, options: LookupOptions<T, R, Out>): StreamWithLate<Out, T> {
    return this.#withLate(this.#add('lookup', name, options, [other]));
  }

  /** Combines each record with all the rows that the table holds when it arrives. The table is copied to every lane. */
  enrich<Row, Out>(name: string, table: Table<Row>, options: BroadcastEnrichOptions<T, Row, Out>): Stream<Out>;
  /** Combines each record, at once, with the row that the table holds for its key. */
  enrich<Row, Out>(name: string, table: Table<Row>, options: KeyedEnrichOptions<T, Row, Out>): Stream<Out>;
  enrich(name: string, table: Table<unknown>, options: object): Stream<unknown> {
    if (!(OUTPUT in Object(table))) {
      throw new PipelineError([`step "${name}": enrich takes a table from pipeline.table(), and then its options.`]);
    }
    return new Stream(this.#scope, this.#add('enrich', name, options, [table]));
  }

  /** Holds records until the clock reaches their time, and gives them by time, then arrival. */
  reorder(name: string, options?: { partitionBy?: Fields<Field<T>> }): StreamWithLate<T, T> {
    return this.#withLate(this.#add('reorder', name, { ...options }));
  }

  /** Finds a sequence among each key's records, in order of time. A row is the key fields, then each stage's records. */
  match<const Pattern extends readonly PatternStage<T>[], K extends Field<T> = never>(
    name: string,
    options: MatchOptions<Pattern, K>,
  ): StreamWithLate<MatchRow<T, Pattern[number], K>, T> {
    return this.#withLate(this.#add('match', name, options));
  }

  /** A composite: the steps that `build` adds are named `name/step`. */
  apply<R>(name: string, build: (stream: Stream<T>) => R): R {
    return this.#scope.within(name, () => build(this));
  }

  /** A named output, which the command line or the config binds to a destination. */
  sink(name: string): void {
    this.#add('sink', name, {});
  }

  /** Calls `fn` on each record in order, with its number. A failed call is retried (default twice) before the next. */
  forEach(
    name: string,
    fn: (record: T, number: number) => unknown,
    options?: StepOptions & { retries?: number },
  ): void {
    this.#add('forEach', name, { ...options, fn });
  }

  #add(kind: KindName, name: string, options: object, others: readonly unknown[] = []): Step {
    const inputs = [this, ...others].map((stream) => outputOf(stream, name));
    return this.#scope.add(kind, name, inputs, options);
  }

  #then<U>(kind: KindName, name: string, options: object): Stream<U> {
    return new Stream(this.#scope, this.#add(kind, name, options));
  }

  #withLate<U, Late>(step: Step): StreamWithLate<U, Late> {
    return Object.assign(new Stream<U>(this.#scope, step), { late: new Stream<Late>(this.#scope, step, LATE) });
  }
}
