import { messageOf } from '../../base/errors.js';
import type { Context } from '../../pipeline/options.js';
import type { Step } from '../../pipeline/step.js';
import type { Probe } from '../../pipeline/steps/kind.js';
import type { Call, Watcher } from './watcher.js';

type Fn = (record: unknown) => unknown;
type AnyContext = Context<unknown, unknown>;

/** Wraps one step's functions so that a watcher hears of each call. The wrappers change no result. */
export class WatchingProbe implements Probe {
  constructor(
    private readonly step: string,
    private readonly watcher: Watcher,
  ) {}

  /** Runs `body`, which may read `records` but not change them. */
  watch<R>(records: unknown[], body: (call: Call) => R): R {
    const call = this.watcher.begin(this.step, records);
    try {
      return body(call);
    } catch (thrown) {
      this.watcher.note(call, 'threw', messageOf(thrown));
      throw thrown;
    } finally {
      this.watcher.end(call, records);
    }
  }

  /** A promise is left for the engine to refuse, as it has the better message. */
  gave<R>(call: Call, result: R, seenAs: (result: R) => unknown = (it) => it): R {
    if (!(result instanceof Promise)) this.watcher.note(call, 'returned', seenAs(result));
    return result;
  }

  returning(fn: (...records: unknown[]) => unknown, seenAs?: (result: unknown) => unknown) {
    return (...records: unknown[]) => this.watch(records, (call) => this.gave(call, fn(...records), seenAs));
  }

  iterating(fn: Fn): Fn {
    return (record) =>
      this.watch([record], (call) => {
        const results = fn(record) as Iterable<unknown> | undefined;
        return typeof results?.[Symbol.iterator] === 'function' ? this.#each(call, record, results) : results;
      });
  }

  awaiting(fn: Fn): Fn {
    let failed: Call | undefined;
    return async (record) => {
      // Only the last attempt counts: a retry may make up for the others.
      if (failed && this.watcher.calls.at(-1) === failed) this.watcher.calls.pop();
      const call = this.watcher.begin(this.step, [record]);
      try {
        return this.gave(call, await fn(record));
      } catch (thrown) {
        failed = call;
        this.watcher.note(call, 'threw', messageOf(thrown));
        throw thrown;
      } finally {
        this.watcher.end(call, [record]);
      }
    };
  }

  /**
   * `forEach` is called in the first run only, so its calls are checked but not kept for comparison with the repeats.
   */
  effect(fn: Step<'forEach'>['fn']): Step<'forEach'>['fn'] {
    return async (record, number) => {
      const call = this.watcher.begin(this.step, [record]);
      this.watcher.calls.pop();
      try {
        await fn(record, number);
      } finally {
        this.watcher.end(call, [record]);
      }
    };
  }

  scanning(step: Step<'scan'>['step']): Step<'scan'>['step'] {
    return (state, record) =>
      this.watch([record], (call) => {
        this.watcher.openState(call, [record], state);
        const pair = step(state, record);
        if (!Array.isArray(pair)) return pair;
        this.gave(call, pair[1]);
        return [this.watcher.noteState(call, pair[0]), pair[1]];
      });
  }

  processing<First>(fn: (first: First, context: AnyContext) => unknown) {
    return (first: First, context: AnyContext) =>
      this.watch([first], (call) => {
        // Reading a state that the function never touched would create it.
        let touched: { state: unknown } | undefined;
        const touch = (state: unknown) => {
          if (!touched) this.watcher.openState(call, [first], state);
          touched = { state };
          return state;
        };
        const noting =
          <A>(what: string, act: (argument: A) => void, seenAs: (argument: A) => unknown) =>
          (argument: A) => {
            this.watcher.note(call, what, seenAs(argument));
            act(argument);
          };
        const watched: AnyContext = {
          key: context.key,
          time: context.time,
          get state() {
            return touch(context.state);
          },
          set state(state) {
            context.state = touch(state);
          },
          emit: noting('emitted', context.emit, (output) => output),
          setTimer: noting('set a timer for', context.setTimer, Number),
          clearTimer: noting('cleared the timer for', context.clearTimer, Number),
          clear: () => {
            touched = undefined;
            this.watcher.note(call, 'cleared the key', context.key);
            context.clear();
          },
        };
        try {
          return fn(first, watched);
        } finally {
          if (touched) context.state = this.watcher.noteState(call, touched.state);
        }
      });
  }

  folding(add: (total: unknown, record: unknown) => unknown) {
    return (total: unknown, record: unknown) =>
      this.watch([record], (call) => {
        this.watcher.openState(call, [record], total);
        const next = add(total, record);
        return next instanceof Promise ? next : this.watcher.noteState(call, next);
      });
  }

  finishing(result: Fn): Fn {
    return (total) => this.watch([], (call) => this.gave(call, result(total)));
  }

  /** A generator's body runs only as its results are taken. */
  *#each(call: Call, record: unknown, results: Iterable<unknown>): Iterable<unknown> {
    try {
      for (const result of results) yield this.gave(call, result);
    } finally {
      this.watcher.end(call, [record]);
    }
  }
}
