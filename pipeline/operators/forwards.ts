import { Fatal } from '../dead-letter.js';
import { sameValue } from '../values/equal.js';

type Fields = Record<string, unknown> | null | undefined;

/** The planner skips a shuffle on the strength of `forwards`, so a false claim must stop every kind of run. */
export function checkForwards(forwards: readonly string[], input: unknown, output: unknown): void {
  for (let at = 0; at < forwards.length; at++) {
    const before = (input as Fields)?.[forwards[at]] ?? null;
    const after = (output as Fields)?.[forwards[at]] ?? null;
    if (before === after || sameValue(before, after)) continue;
    throw new Fatal(
      `says that it forwards "${forwards[at]}", but changed it. Pass it on unchanged, or take it out of forwards.`,
    );
  }
}
