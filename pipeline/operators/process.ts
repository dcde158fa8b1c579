import { Fatal } from '../dead-letter.js';
import { type KeyId, keyObjectOf } from '../keys.js';
import type { Context } from '../options.js';
import type { Order } from '../order.js';
import type { Item } from '../source.js';
import type { Step } from '../step.js';
import { checkForwards } from './forwards.js';
import { KeyStates, type StateCell } from './key-states.js';
import { type Operator, type Outlet, settled } from './operator.js';
import { setByRecord, setByTimer } from './timer-order.js';
import { Timers } from './timers.js';

/** Timers that keep setting timers in the past would never let the clock move again. */
const MAX_OVERDUE_TIMERS = 10_000;

/** One record's or one timer's turn with a key, which includes any timers that it sets in the past. */
interface Turn {
  id: KeyId;
  /** The clock as this turn sees it: a timer fires at its own time, however far the clock has jumped. */
  now: number;
  /** The order of the timer that began the turn. */
  parent: Order | undefined;
  /** Timers set at or before `now`. */
  overdue: number[] | undefined;
}

export class Process implements Operator {
  readonly many = true;
  readonly states: KeyStates;
  readonly timers: Timers;
  readonly table;
  /** A timer has no record, so of `forwards` it answers only for the key. */
  readonly forwardedKey: readonly string[];
  readonly #context = new KeyContext(this);

  constructor(
    readonly step: Step<'process'>,
    readonly outlet: Outlet,
  ) {
    this.states = new KeyStates(step.ttlMs);
    this.table = this.states.table;
    this.timers = new Timers(this.table);
    this.forwardedKey = step.forwards.filter((field) => step.partitionBy.includes(field));
  }

  onRecord(item: Item): void {
    const id = this.outlet.keyOf(item.value);
    const turn = { id, now: this.outlet.clock, parent: undefined, overdue: undefined };
    this.#call(turn, item.time, item);
    this.#fireOverdue(turn);
  }

  advance(): void {
    this.timers.fireUpTo(this.outlet.clock, ({ id, due, order }) => {
      const turn = { id, now: due, parent: order, overdue: undefined };
      this.outlet.firing(due, order);
      this.#call(turn, due, undefined);
      this.#fireOverdue(turn);
    });
    this.states.sweep(this.outlet.clock);
  }

  reindex(): void {
    this.states.reindex();
    this.timers.reindex();
  }

  #fireOverdue(turn: Turn): void {
    for (let fired = 0; turn.overdue?.length; fired++) {
      if (fired === MAX_OVERDUE_TIMERS) {
        this.outlet.reject(
          new Fatal('keeps setting timers that are already due. Set each after ctx.time.'),
          null,
          null,
        );
        return;
      }
      this.#call(turn, turn.overdue.sort((a, b) => b - a).pop() as number, undefined);
    }
  }

  #call(turn: Turn, time: number, item: Item | undefined): void {
    const { onRecord, onTimer } = this.step;
    const context = this.#context;
    KeyContext.aim(context, turn, time, item);
    try {
      settled(item ? onRecord(item.value, context) : onTimer?.(time, context));
    } catch (thrown) {
      this.outlet.reject(thrown, item ? item.value : { key: context.key, time }, item?.origin ?? null);
    }
  }
}

/** One serves all of a step's calls. */
class KeyContext implements Context<unknown, unknown> {
  time = 0;
  readonly #process: Process;
  #turn!: Turn;
  #item: Item | undefined;
  #cell: StateCell | undefined;

  constructor(process: Process) {
    this.#process = process;
  }

  /** Static, so that the user's code does not find it on the context. */
  static aim(context: KeyContext, turn: Turn, time: number, item: Item | undefined): void {
    const { states } = context.#process;
    context.time = time;
    context.#turn = turn;
    context.#item = item;
    const now = Math.max(turn.now, time);
    context.#cell = states.get(turn.id, now);
    if (context.#cell) states.use(turn.id, context.#cell, now);
  }

  get key(): Record<string, unknown> {
    return keyObjectOf(this.#turn.id, this.#process.step.partitionBy);
  }

  get state(): unknown {
    return (this.#cell ?? this.#create(settled(this.#process.step.init()))).state;
  }

  set state(state: unknown) {
    (this.#cell ?? this.#create(state)).state = state;
  }

  // Arrow functions, so that they still work when taken out of the context.
  emit = (output: unknown): void => {
    const { outlet, step, forwardedKey } = this.#process;
    const origin = this.#item?.origin ?? null;
    try {
      if (this.#item) checkForwards(step.forwards, this.#item.value, output);
      else if (forwardedKey.length > 0) checkForwards(forwardedKey, this.key, output);
      outlet.emit(outlet.snapshot(output), this.time, origin);
    } catch (thrown) {
      // Not thrown on: the user's code could catch it.
      outlet.reject(thrown, output, origin);
    }
  };

  setTimer = (time: number): void => {
    const { outlet, step, timers } = this.#process;
    const turn = this.#turn;
    const due = Number(time) + 0;
    if (!step.onTimer) throw new TypeError('setTimer was called, but the step has no onTimer');
    if (!Number.isFinite(due)) throw new TypeError(`setTimer takes epoch milliseconds, not ${String(time)}`);
    if (timers.get(turn.id, due) || turn.overdue?.includes(due)) return;
    if (outlet.clock === Infinity) outlet.counts.droppedTimers++;
    else if (due <= turn.now) turn.overdue = [...(turn.overdue ?? []), due];
    else {
      const order = turn.parent ? setByTimer(due - turn.now, turn.parent) : setByRecord(due - turn.now, outlet.stamp());
      timers.set({ id: turn.id, due, order });
    }
  };

  clearTimer = (time: number): void => {
    this.#turn.overdue = this.#turn.overdue?.filter((due) => due !== Number(time));
    this.#process.timers.clear(this.#turn.id, Number(time));
  };

  clear = (): void => {
    this.#cell = undefined;
    this.#turn.overdue = undefined;
    this.#process.states.delete(this.#turn.id);
    this.#process.timers.clearAll(this.#turn.id);
  };

  #create(state: unknown): StateCell {
    const { id, now } = this.#turn;
    this.#cell = this.#process.states.create(id, state);
    this.#process.states.use(id, this.#cell, Math.max(now, this.time));
    return this.#cell;
  }
}
