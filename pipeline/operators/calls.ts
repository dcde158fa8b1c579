import { setTimeout as sleep } from 'node:timers/promises';
import type { Rules } from '../rules.js';
import type { Step } from '../step.js';
import { checkForwards } from './forwards.js';

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 1000;

export type Outcome = { result: unknown } | { thrown: unknown };

async function attempt(call: () => unknown, retries: number): Promise<Outcome> {
  for (let tried = 0; ; tried++) {
    try {
      return { result: await call() };
    } catch (thrown) {
      if (tried >= retries) return { thrown };
    }
    // The first retry is at once: most faults are a dropped connection.
    if (tried > 0) await sleep(Math.min(FIRST_PAUSE_MS * 2 ** (tried - 1), LONGEST_PAUSE_MS));
  }
}

/** A `mapAsync` step's call for one record, with its retries. */
export async function callMapAsync({ fn, retries, forwards }: Step<'mapAsync'>, record: unknown): Promise<Outcome> {
  const outcome = await attempt(() => fn(record), retries);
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
): Promise<Outcome> {
  return attempt(() => fn(record, number), rules.delivery === 'at_most_once' ? 0 : retries);
}
