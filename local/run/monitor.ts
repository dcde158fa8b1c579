import type { Worker } from 'node:worker_threads';
import { RunError } from '../../base/errors.js';
import { type Activity, awaitedSteps, progressOf, unsettledMessage } from '../../pipeline/activity.js';
import type { ToWorker } from './messages.js';
import { onProcess } from './process-events.js';
import { StallPolicy, watchForStalls } from './stalls.js';

/**
 * Watches the threads of a run for a call that does not return.
 *
 * A promise can never settle once its thread's event loop has nothing left to wait for, which Node reports with
 * `beforeExit`. The message ports between threads keep the loop alive and hide that event, so a thread that has stalled
 * unrefs them.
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

  /** Called when the run is asked to stop. From then on, a call that stays stalled makes the run fail. */
  stop(): void {
    this.#policy.stop();
  }

  /** Settles as `promise` does, unless the monitor fails the run first. */
  race<T>(promise: Promise<T>): Promise<T> {
    return Promise.race([promise, this.#failure]);
  }

  close(): void {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}
