import type { RunError } from '../base/errors.js';
import { fieldOf, type KeyId, keyIdOf } from '../base/keys.js';
import type { Order } from '../base/order.js';
import { describeOrigin, type Origin } from '../base/origin.js';
import { Fatal, Rejection } from '../base/rejection.js';
import { copyValue, NotAValue, notAValueProblem } from '../base/values/check.js';
import { addDisorder, addMissing, type StepMetrics } from './counts.js';
import type { DeadLetter, ErrorPolicy } from './dead-letter.js';
import type { Disorder, Leader } from './disorder.js';
import type { Graph } from './graph.js';
import { keyFieldsOf, portsOf, type Step } from './step.js';
import type { KeptJson } from './steps/kept.js';
import type { Item, Outlet } from './steps/kind.js';
import { LATE, OUT } from './steps/kind.js';

/**
 * The part of an operator's outlet that the sequential run and the lanes share. Each subclass supplies positions, and
 * somewhere for results to go.
 */
export abstract class BaseOutlet implements Outlet {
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

  abstract stamp(): Order;
  abstract firing(due: number, order: Order): void;
  protected abstract send(port: string, value: unknown, time: number, origin: Origin): void;
  protected abstract report(outcome: DeadLetter | RunError): void;

  /** Records that lack a key field all share one key, which is seldom meant, so they are counted. */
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

  wholeJson(): KeptJson | undefined {
    return undefined;
  }

  snapshot(value: unknown): unknown {
    return copyValue(value);
  }

  late({ value, time, origin }: Item): void {
    this.counts.late++;
    if (this.#hasLate) this.send(LATE, value, time, origin);
    // The reason does not give the clock, which can differ between runs: lanes skip the moves that cannot matter.
    else this.reject(new Rejection('late', `its time ${time} is too far behind the clock`), value, origin);
  }

  /**
   * Keeps, for the run's notes, why records were late. A dead letter cannot say so, because it must be the same in
   * every run.
   */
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
