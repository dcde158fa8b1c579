import { RunError } from '../../base/errors.js';
import { type Activity, activeSteps, nameSteps, progressOf } from '../../pipeline/activity.js';

/** How long a call may take before it is warned about, and how long a run that is stopping then waits for it. */
const STALL_MS = 5000;
const LOOK_EVERY_MS = 250;

/** A thread that has been in the same call for `STALL_MS`. */
export interface Stall {
  steps: string[];
  progress: number;
}

/**
 * Polls a thread, and calls `onStall` at every poll for as long as it is stalled. Returns a function that ends the
 * watch.
 */
export function watchForStalls(activity: Activity, onStall: (stall: Stall) => void): () => void {
  let last: number | undefined;
  // Polls are counted instead of elapsed time, so that a suspended process does not report a stall when it wakes.
  let looks = 0;
  const timer = setInterval(() => {
    const [progress, steps] = [progressOf(activity), activeSteps(activity)];
    looks = progress === last && steps.length > 0 ? looks + 1 : 0;
    last = progress;
    if (looks * LOOK_EVERY_MS >= STALL_MS) onStall({ steps, progress });
  }, LOOK_EVERY_MS).unref();
  return () => clearInterval(timer);
}

/** A run was asked to stop, and ended without waiting any longer for a step. */
export class Abandoned extends RunError {
  /** Bundling copies this class, so `instanceof` cannot be relied on. */
  readonly isAbandoned = true;
}

/** A slow step is not an error, so a stall only gets a warning, unless it holds up a run that is stopping. */
export class StallPolicy {
  readonly #mentioned = new Set<string>();
  #stoppedAtMs = Infinity;

  constructor(
    private readonly warn: (message: string) => void,
    private readonly abandon: (error: Abandoned) => void,
  ) {}

  stop(): void {
    this.#stoppedAtMs = Math.min(this.#stoppedAtMs, performance.now());
  }

  see({ steps }: Stall): void {
    const who = nameSteps(steps);
    if (!this.#mentioned.has(who)) {
      this.#mentioned.add(who);
      this.warn(`${who} has spent over ${STALL_MS / 1000} s in one call.`);
    }
    if (performance.now() < this.#stoppedAtMs + STALL_MS) return;
    const message = `stopped without waiting for ${who}, which has not returned. The output is incomplete.`;
    this.abandon(new Abandoned(message, steps[0]));
  }
}
