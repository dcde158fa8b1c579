import type { Worker } from 'node:worker_threads';
import { RunError } from '../../base/errors.js';
import { type Activity, awaitedSteps, progressOf, unsettledMessage } from '../../pipeline/activity.js';
import type { ToWorker } from './messages.js';
import { onProcess } from './process-events.js';
import { StallPolicy, watchForStalls } from './stalls.js';

/**
 * Watches the threads of a run for a call that does not return.
 *
 * A promise can never settle once its thread's event loop has nothing left to wait for. The channels between the
 * threads hide that, so a thread that has stalled stops counting them, and Node then tells by `beforeExit`.
 */
export class Monitor {
  readonly #policy: StallPolicy;
  readonly #workers: Worker[] = [];
  readonly #cleanups: (() => void)[] = [];
  readonly #failure: Promise<never>;
  #fail!: (error: RunError) => void;

  constructor(warn: (message: string) => void) {
    this.#failure = new Promise((_, reject) => (this.#fail = reject));
    this.#failure.catch(() => {});
    this.#policy = new StallPolicy(warn, this.#fail);
  }

  watchThisThread(activity: Activity): void {
    let stalledAt: number | undefined;
    this.#cleanups.push(
      watchForStalls(activity, (stall) => {
        this.#policy.see(stall);
        stalledAt = stall.progress;
        for (const worker of this.#workers) worker.unref();
      }),
      onProcess('beforeExit', () => {
        const steps = awaitedSteps(activity);
        const isStuck = steps.length > 0 && (this.#workers.length === 0 || stalledAt === progressOf(activity));
        if (isStuck) this.#fail(new RunError(unsettledMessage(steps), steps[0]));
        else for (const worker of this.#workers) worker.ref();
      }),
    );
  }

  watchWorker(worker: Worker, activity: Activity): void {
    this.#workers.push(worker);
    this.#cleanups.push(
      watchForStalls(activity, (stall) => {
        this.#policy.see(stall);
        worker.postMessage({ kind: 'stalled', progress: stall.progress } satisfies ToWorker);
      }),
    );
  }

  /** From now on, a call that stalls is given up. */
  stop(): void {
    this.#policy.stop();
  }

  /** Settles as `work` does, unless the run is given up first. */
  race<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.#failure]);
  }

  close(): void {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}
