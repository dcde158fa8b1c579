import type { Graph } from './graph.js';

/** What happened at one step. */
export interface StepCounts {
  in: number;
  out: number;
  /** Records behind the clock, whether they went to `.late` or became dead letters. */
  late: number;
  dead: number;
  /** Dropped by `parse` or by `on_error: skip`. */
  skipped: number;
  /** Timers set during the final flush. */
  droppedTimers: number;
  /** The first thing noticed that the user should hear of, such as where a function threw. */
  hint?: string;
}

/** By step name. */
export type Counts = Record<string, StepCounts>;

const FIGURES = ['in', 'out', 'late', 'dead', 'skipped', 'droppedTimers'] as const;

export const noCounts = (): StepCounts => ({ in: 0, out: 0, late: 0, dead: 0, skipped: 0, droppedTimers: 0 });

export function emptyCounts(steps: Graph['steps']): Counts {
  return Object.fromEntries(steps.map((step) => [step.name, noCounts()]));
}

/** Adds `more` into `total`, ignoring steps that `total` lacks. */
export function addCounts(total: Counts, more: Counts): Counts {
  for (const [name, counts] of Object.entries(more)) {
    if (!Object.hasOwn(total, name)) continue;
    for (const figure of FIGURES) total[name][figure] += counts[figure];
    if (counts.hint) total[name].hint ??= counts.hint;
  }
  return total;
}
