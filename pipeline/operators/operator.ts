import { addDisorder, addMissing, type StepMetrics } from '../counts.js';
import { type DeadLetter, type ErrorPolicy, Fatal, Rejection } from '../dead-letter.js';
import type { Disorder, Leader } from '../disorder.js';
import type { RunError } from '../errors.js';
import type { Graph } from '../graph.js';
import { describeOrigin, type Origin } from '../input.js';
import { fieldOf, type KeyId, keyIdOf } from '../keys.js';
import type { Order } from '../order.js';
import type { Item } from '../source.js';
import type { FieldMoves } from '../state-schema.js';
import { keyFieldsOf, LATE, OUT, portsOf, type Step } from '../step.js';
import { copyValue, NotAValue, notAValueProblem } from '../values/check.js';
import type { Table } from './table.js';

/** One step at work, a record at a time. The sequential run and every lane drive the same operators. */
export interface Operator {
  /** Whether one record can give several results, dead letters included. */
  readonly many?: boolean;
  /** Whatever it throws is held against the record. */
  onRecord(item: Item, slot: number): void;
  /** The outlet's clock has risen. */
  advance?(): void;
  /** All of its state. */
  readonly table?: Table<unknown>;
  /** Rebuilds what it derives from the table, after that was restored. */
  reindex?(): void;
  /** An aggregate's cell as it is today, given one that was stored with other fields. */
  migrate?(cell: never, moves: FieldMoves): unknown;
}

/** Where an operator's results go, and what it knows of the run. Each way of running supplies its own. */
export abstract class Outlet {
  clock = -Infinity;
  readonly #hasLate: boolean;
  /** The sources whose disorder can make its records late. */
  readonly #lateFrom: Step[];
  /** By slot. */
  readonly #keyFields: (readonly string[])[];

  constructor(
    readonly step: Step,
    graph: Graph,
    readonly counts: StepMetrics,
    private readonly policy: ErrorPolicy,
  ) {
    this.#hasLate = graph.edgesFrom(step, LATE).length > 0;
    this.#lateFrom = portsOf(step).includes(LATE) ? graph.sourcesOf(step).map((number) => graph.sources[number]) : [];
    this.#keyFields = [keyFieldsOf(step, 0), keyFieldsOf(step, 1)];
  }

  /** When the current record arrived, comparable with the stamps of this step's other records in any lane. */
  abstract stamp(): Order;
  /** During `advance`: the results that follow belong to what was due at `due` and opened at `order`. */
  abstract firing(due: number, order: Order): void;
  protected abstract send(port: string, value: unknown, time: number, origin: Origin): void;
  protected abstract report(outcome: DeadLetter | RunError): void;

  /** The record's key. Records that lack a key field all share one key, which is seldom meant, so they are counted. */
  keyOf(record: unknown, slot = 0): KeyId {
    const fields = this.#keyFields[slot];
    if (slot === 1) this.counts.rightIn = (this.counts.rightIn ?? 0) + 1;
    const id = keyIdOf(record, fields);
    if (id !== null && fields.length === 1) return id;
    for (const field of fields) {
      const value = fieldOf(record as Record<string, unknown>, field) ?? null;
      if (value === null) addMissing(this.counts, slot === 1 ? 'right key' : 'key', field);
    }
    return id;
  }

  emit(value: unknown, time: number, origin: Origin, port: string = OUT): void {
    this.counts.out++;
    this.send(port, value, time, origin);
  }

  /** A result as it is now, whatever the step's state later does to it. Throws `NotAValue`. */
  snapshot(value: unknown): unknown {
    return copyValue(value);
  }

  late({ value, time, origin }: Item): void {
    this.counts.late++;
    if (this.#hasLate) this.send(LATE, value, time, origin);
    // The clock is left out of the reason: lanes skip its moves where they cannot matter.
    else this.reject(new Rejection('late', `its time ${time} is too far behind the clock`), value, origin);
  }

  /** Keeps the explanation that a late record's dead letter cannot have, since it must be the same in every run. */
  noteDisorder(source: Step, { behindMs, time, origin }: Disorder & Leader): void {
    if (!this.#lateFrom.includes(source)) return;
    addDisorder(this.counts, {
      source: source.name,
      behindMs,
      time,
      origin: describeOrigin(origin, this.policy.files),
    });
  }

  reject(cause: unknown, record: unknown, origin: Origin): void {
    const thrown = cause instanceof NotAValue ? new Fatal(notAValueProblem('made', cause.message)) : cause;
    const outcome = this.policy.decide(this.step.name, this.counts, { thrown, record, origin });
    if (outcome) this.report(outcome);
  }
}

/** Returns what a user's function returned, unless that is a promise, which nothing would await. */
export function settled<T>(result: T): T {
  if (!(result instanceof Promise)) return result;
  result.catch(() => {});
  throw new Fatal('has a function that returned a promise. Only mapAsync and forEach take async functions.');
}
