import { fieldOf } from '../../base/keys.js';
import { Fatal } from '../../base/rejection.js';
import { sameValue } from '../../base/values/equal.js';

const forwarded = (record: unknown, field: string) =>
  record === null || record === undefined ? null : (fieldOf(record as Record<string, unknown>, field) ?? null);

/** Returns what a user's function returned, unless that is a promise, which nothing would await. */
export function settled<T>(result: T): T {
  if (!(result instanceof Promise)) return result;
  result.catch(() => {});
  throw new Fatal('has a function that returned a promise. Only mapAsync and forEach take async functions.');
}

/** The planner skips a shuffle on the strength of `forwards`, so a false claim must stop every kind of run. */
export function checkForwards(forwards: readonly string[], input: unknown, output: unknown): void {
  for (let at = 0; at < forwards.length; at++) {
    const before = forwarded(input, forwards[at]);
    const after = forwarded(output, forwards[at]);
    if (before === after || sameValue(before, after)) continue;
    throw new Fatal(
      `says that it forwards "${forwards[at]}", but changed it. Pass it on unchanged, or take it out of forwards.`,
    );
  }
}
