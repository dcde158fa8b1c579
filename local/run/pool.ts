import { Worker } from 'node:worker_threads';

/**
 * Enough for most of an epoch's records to be collected while young. Twice as much saves little time, and costs 20 MB a
 * worker.
 */
const YOUNG_GENERATION_MB = 24;

/** Worker threads, which can be started before it is known how many the plan needs. */
export class Pool {
  readonly #workers: Worker[] = [];

  /** `print` takes what the threads print, which otherwise goes to this process's standard output. */
  constructor(private readonly print?: (bytes: Uint8Array) => void) {}

  /**
   * Leaves exactly `count` workers, and ends any others. Until they are acquired, they do not keep the process alive.
   */
  resize(count: number): void {
    for (const spare of this.#workers.splice(count)) void spare.terminate();
    while (this.#workers.length < count) {
      const worker = new Worker(new URL('./worker.js', import.meta.url), {
        stdout: this.print !== undefined,
        // Flags like --input-type, or a test runner's, are not for our entry file.
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
      });
      worker.unref();
      this.#workers.push(worker);
    }
  }

  /** The workers of a run. Call it once. */
  acquire(count: number): Worker[] {
    this.resize(count);
    for (const worker of this.#workers) {
      worker.ref();
      if (this.print) worker.stdout.on('data', this.print);
    }
    return [...this.#workers];
  }
}
