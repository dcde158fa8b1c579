import { throwSiteOf } from '../base/throw-site.js';
import type { Step } from './step.js';

/** The step whose code is on the stack, counted from 1; 0 for none. */
const RUNNING = 0;
/** Changes whenever a call begins, or an awaited one ends. */
const PROGRESS = 1;
/** From here on, for each step, how many of its calls are being awaited. */
const AWAITED = 2;

/** Plain data, so that it can be sent to the thread that watches. */
export interface Activity {
  names: string[];
  cells: Int32Array;
}

/** A record of which steps one thread is in. It is in shared memory, because a thread that spins cannot be asked. */
export function newActivity(steps: readonly Step[]): Activity {
  const cells = new Int32Array(new SharedArrayBuffer(4 * (AWAITED + steps.length)));
  return { names: steps.map(({ name }) => name), cells };
}

export const progressOf = ({ cells }: Activity): number => Atomics.load(cells, PROGRESS);

export const runningStep = ({ names, cells }: Activity): string | undefined => names[Atomics.load(cells, RUNNING) - 1];

export const awaitedSteps = ({ names, cells }: Activity): string[] =>
  names.filter((_, rank) => Atomics.load(cells, AWAITED + rank) > 0);

export function activeSteps(activity: Activity): string[] {
  const running = runningStep(activity);
  return running === undefined ? awaitedSteps(activity) : [running];
}

/**
 * Notes one step's calls. It is on the hot path, so it does not use `Atomics`: a watcher only has to see the writes
 * eventually.
 */
export class CallTracker {
  constructor(
    private readonly cells: Int32Array,
    private readonly rank: number,
  ) {}

  /** Returns what `leave` needs, because one step may be called from inside another. */
  enter(): number {
    const { cells } = this;
    const outer = cells[RUNNING];
    cells[RUNNING] = this.rank + 1;
    cells[PROGRESS]++;
    return outer;
  }

  leave(outer: number): void {
    this.cells[RUNNING] = outer;
  }

  beginWait(): void {
    this.cells[AWAITED + this.rank]++;
  }

  endWait(): void {
    this.cells[AWAITED + this.rank]--;
    this.cells[PROGRESS]++;
  }
}

const trackers = new WeakMap<Step, CallTracker>();
const UNWATCHED = new CallTracker(new Int32Array(AWAITED + 1), 0);

/**
 * Makes the operators and runners that this thread builds from these steps from now on note their calls in the
 * activity.
 */
export function track(steps: readonly Step[], activity = newActivity(steps)): Activity {
  for (const [rank, step] of steps.entries()) trackers.set(step, new CallTracker(activity.cells, rank));
  return activity;
}

export const trackerOf = (step: Step): CallTracker => trackers.get(step) ?? UNWATCHED;

export const nameSteps = (names: readonly string[]): string => `step ${names.map((it) => `"${it}"`).join(' or ')}`;

/** For a listener of the `exit` event, whose stack still has the call of `process.exit`. */
export function exitMessage(status: number, activity: Activity | undefined): string {
  const steps = activity ? activeSteps(activity) : [];
  const site = throwSiteOf(new Error());
  const who = steps.length > 0 ? nameSteps(steps) : "the pipeline's code";
  return `${who} exited with status ${status} by calling process.exit()${site ? ` (${site})` : ''}. Throw an error instead.`;
}

export const unsettledMessage = (steps: readonly string[]): string =>
  `${nameSteps(steps)} waits for a promise that nothing will ever settle.`;
