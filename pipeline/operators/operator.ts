import type { StepCounts } from '../counts.js';
import { type DeadLetter, type ErrorPolicy, Fatal, Rejection } from '../dead-letter.js';
import type { RunError } from '../errors.js';
import type { Graph } from '../graph.js';
import type { Origin } from '../input.js';
import type { Order } from '../order.js';
import type { Item } from '../source.js';
import { LATE, OUT, type Step } from '../step.js';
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
}

/** Where an operator's results go, and what it knows of the run. Each way of running supplies its own. */
export abstract class Outlet {
  clock = -Infinity;
  readonly #hasLate: boolean;

  constructor(
    readonly step: Step,
    graph: Graph,
    readonly counts: StepCounts,
    private readonly policy: ErrorPolicy,
  ) {
    this.#hasLate = graph.edgesFrom(step, LATE).length > 0;
  }

  /** When the current record arrived, comparable with the stamps of this step's other records in any lane. */
  abstract stamp(): Order;
  /** During `advance`: the results that follow belong to what was due at `due` and opened at `order`. */
  abstract firing(due: number, order: Order): void;
  protected abstract send(port: string, value: unknown, time: number, origin: Origin): void;
  protected abstract report(outcome: DeadLetter | RunError): void;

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
