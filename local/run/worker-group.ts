import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads';
import { RunError } from '../../base/errors.js';
import { newActivity } from '../../pipeline/activity.js';
import type { Chunk } from '../../pipeline/input.js';
import type { Step } from '../../pipeline/step.js';
import type { Saving } from './host.js';
import { type FromWorker, problemOf, type Start, type ToWorker } from './messages.js';
import type { Monitor } from './monitor.js';
import { SharedBuffers } from './shared-buffers.js';

type Answer = Extract<FromWorker, { kind: 'answer' }>;
export type Briefing = Omit<Start, 'kind' | 'thread' | 'peers' | 'backlog' | 'activity'>;

/** The main thread's side of its workers, each of which has a channel to every other. */
export class WorkerGroup {
  readonly #sharedBuffers = new SharedBuffers();
  readonly #backlog: Int32Array;
  readonly #asked: ((answer: Answer) => void)[][];

  constructor(
    private readonly workers: readonly Worker[],
    briefing: Briefing,
    steps: readonly Step[],
    monitor: Monitor,
    hear: (message: FromWorker) => void,
  ) {
    this.#backlog = new Int32Array(new SharedArrayBuffer(4 * workers.length));
    this.#asked = workers.map(() => []);
    const peers = workers.map((): (MessagePort | undefined)[] => []);
    workers.forEach((worker, thread) => {
      for (let other = thread + 1; other < workers.length; other++) {
        ({ port1: peers[thread][other], port2: peers[other][thread] } = new MessageChannel());
      }
      const activity = newActivity(steps);
      monitor.watchWorker(worker, activity);
      const start: Start = {
        ...briefing,
        kind: 'start',
        thread,
        peers: peers[thread],
        backlog: this.#backlog,
        activity,
      };
      worker.postMessage(
        start,
        peers[thread].filter((port) => port !== undefined),
      );
      worker.on('message', (message: FromWorker) => {
        hear(message);
        if (message.kind === 'answer') this.#asked[thread].shift()?.(message);
      });
      const lost = (error: unknown) => hear({ kind: 'failed', problem: problemOf(error) });
      worker.on('error', lost);
      worker.on('exit', (code) => lost(new RunError(`a worker thread exited with status ${code}.`)));
    });
  }

  /** Gives an epoch to whichever of the readers has least to read, so that one with a busy lane reads less. */
  read(readers: readonly number[], epoch: number, chunks: Chunk[]): void {
    const backlogOf = (thread: number) => Atomics.load(this.#backlog, thread);
    const thread = readers.reduce(
      (best, it) => (backlogOf(it) < backlogOf(best) ? it : best),
      readers[epoch % readers.length],
    );
    Atomics.add(this.#backlog, thread, 1);
    this.workers[thread].postMessage({
      kind: 'read',
      epoch,
      chunks: this.#sharedBuffers.share(epoch, chunks),
    } satisfies ToWorker);
  }

  /** Lets whichever worker reads this epoch send its next part. */
  resume(epoch: number): void {
    for (const worker of this.workers) worker.postMessage({ kind: 'resume', epoch } satisfies ToWorker);
  }

  /** Every lane has finished the epoch. */
  release(epoch: number): void {
    this.#sharedBuffers.release(epoch);
  }

  /** Has each worker report, and save its lanes if asked. Never settles if one of them fails. */
  async ask(save?: Saving): Promise<Uint8Array[]> {
    const answers = this.workers.map((worker, thread) => {
      worker.postMessage({ kind: 'ask', save } satisfies ToWorker);
      return new Promise<Answer>((resolve) => this.#asked[thread].push(resolve));
    });
    return (await Promise.all(answers)).flatMap((answer) => answer.state);
  }
}
