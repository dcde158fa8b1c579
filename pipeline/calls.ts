import { setTimeout as sleep } from 'node:timers/promises';
import type { CallTracker } from './activity.js';
import type { Rules } from './rules.js';
import type { Step } from './step.js';
import { checkForwards } from './steps/checks.js';

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 1000;

export type Outcome = { result: unknown } | { thrown: unknown };

/** Whether the code that asks was called, or is awaited, by a `mapAsync` or `forEach` step. */
export function isInsideAsyncStep(): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  const { stack = '' } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return stack.includes(` ${attemptStepCall.name} (`);
}

function begin(call: () => unknown, tracker: CallTracker): unknown {
  const outer = tracker.enter();
  try {
    return call();
  } finally {
    tracker.leave(outer);
  }
}

async function attemptStepCall(call: () => unknown, retries: number, tracker: CallTracker): Promise<Outcome> {
  for (let tried = 0; ; tried++) {
    tracker.beginWait();
    try {
      return { result: await begin(call, tracker) };
    } catch (thrown) {
      if (tried >= retries) return { thrown };
    } finally {
      tracker.endWait();
    }
    // The first retry is at once: most faults are a dropped connection.
    if (tried > 0) await sleep(Math.min(FIRST_PAUSE_MS * 2 ** (tried - 1), LONGEST_PAUSE_MS));
  }
}

/** A `mapAsync` step's call for one record, with its retries. */
export async function callMapAsync(
  { fn, retries, forwards }: Step<'mapAsync'>,
  record: unknown,
  tracker: CallTracker,
): Promise<Outcome> {
  const outcome = await attemptStepCall(() => fn(record), retries, tracker);
  try {
    if ('result' in outcome) checkForwards(forwards, record, outcome.result);
    return outcome;
  } catch (thrown) {
    return { thrown };
  }
}

/** A `forEach` step's call for one record. A retry could repeat its effect, so `at_most_once` makes none. */
export function callForEach(
  { fn, retries }: Step<'forEach'>,
  record: unknown,
  number: number,
  rules: Rules,
  tracker: CallTracker,
): Promise<Outcome> {
  return attemptStepCall(() => fn(record, number), rules.delivery === 'at_most_once' ? 0 : retries, tracker);
}
