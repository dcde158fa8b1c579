import { RunError } from '../../base/errors.js';
import type { Savepoint } from '../../engine/savepoint/reader.js';
import type { Stage, Topology } from '../../engine/topology.js';
import type { Chunk } from '../../pipeline/input.js';
import type { Engine, Results, Write } from './engine.js';
import { Host, type Part, type Saving } from './host.js';
import type { FromWorker, Problem } from './messages.js';
import type { Monitor } from './monitor.js';
import { Pacer } from './pacer.js';
import { MAIN, Placement } from './placement.js';
import type { Pool } from './pool.js';
import type { Tally } from './tally.js';
import { WorkerGroup } from './worker-group.js';

/** Epochs in flight for each worker. It bounds memory, and is just enough that no worker waits for input. */
const EPOCHS_PER_WORKER = 2;

export interface LaneEngineOptions {
  /** Without it, every lane runs on this thread. */
  threads: { pool: Pool; file: string; modulePath: string; stdoutIsForData: boolean } | undefined;
  files: readonly string[];
  /** The last epoch that `state` covers, or 0. */
  epoch: number;
  state: Uint8Array[];
  /** In a folder. It is restored in place of `state`. */
  savepoint: Savepoint | undefined;
  commits: boolean;
  monitor: Monitor;
  tally: Tally;
  write: Write;
  /** Called at the first failure, so that a wait for input can be ended. */
  onFailure(): void;
}

/** Runs a plan's lanes on worker threads, with the merge on this one. */
export class LaneEngine implements Engine {
  epoch: number;
  readonly threads: number;
  /** The `forEach` calls that wait for the next checkpoint. */
  readonly afterCommit: (() => Promise<void>)[] = [];
  readonly #placement: Placement;
  readonly #host: Host;
  readonly #workers: WorkerGroup | undefined;
  /** For each epoch in flight, how many lanes write each part, and how many parts they have written in all. */
  readonly #unfinished = new Map<number, { writers: number; written: number; onWritten(fanOut: number): void }>();
  readonly #pacer: Pacer;
  #writing = Promise.resolve();
  #failure: { error: unknown } | undefined;
  #wake = () => {};

  constructor(
    private readonly topology: Topology,
    private readonly options: LaneEngineOptions,
  ) {
    const { threads, files, state, commits } = options;
    const shared = { files, state, firstEpoch: options.epoch + 1 };
    this.epoch = options.epoch;
    this.#pacer = new Pacer(topology);
    this.#placement = new Placement(topology, threads !== undefined);
    this.threads = Math.max(1, this.#placement.workers);
    const workers = threads?.pool.acquire(this.#placement.workers) ?? [];
    if (threads && workers.length > 0) {
      const { plan, graph } = topology;
      const { file, modulePath, stdoutIsForData } = threads;
      const briefing = {
        ...shared,
        file,
        modulePath,
        stdoutIsForData,
        plan,
        env: plan.env,
        savepoint: options.savepoint?.storage.location,
      };
      this.#workers = new WorkerGroup(workers, briefing, graph.steps, options.monitor, (message) =>
        this.#hear(message),
      );
    }
    this.#host = new Host(topology, this.#placement, {
      ...shared,
      thread: MAIN,
      commits,
      post: () => {},
      finish: (part, { outputs, deadLetters, failure, afterCommit }) => {
        if (afterCommit) this.afterCommit.push(afterCommit);
        this.#count();
        return this.#finish(part, { outputs, deadLetters: deadLetters?.bytes }, failure ?? undefined);
      },
      fail: (error) => this.#fail(error),
    });
  }

  /** Whether any of the user's functions are called on this thread. */
  get callsStepsHere(): boolean {
    const isHere = ({ id }: Stage) => this.#placement.threadOf({ stage: id, lane: 0 }) === MAIN;
    const steps = this.topology.stages.filter(isHere).flatMap((stage) => stage.steps);
    return steps.some(({ kind }) => kind !== 'sink' && kind !== 'union');
  }

  get targetRecords(): number {
    return this.#pacer.records;
  }

  async restore(): Promise<void> {
    await this.#host.restore(this.options.savepoint);
    // A worker answers only once it has restored its own lanes.
    await this.drain();
  }

  async feed(chunks: Chunk[]): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    const { stages, plan } = this.topology;
    const epoch = ++this.epoch;
    const writers =
      plan.ordering === 'none' ? stages.flatMap((stage) => this.topology.lanesIn(stage.id, epoch)).length : 1;
    this.#unfinished.set(epoch, { writers, written: 0, onWritten: this.#pacer.time() });
    if (this.#workers) this.#workers.read(this.#placement.readers, epoch, chunks);
    else this.#host.read(epoch, chunks);
    await this.#until(() => this.#unfinished.size <= EPOCHS_PER_WORKER * this.#placement.workers);
  }

  async drain(): Promise<void> {
    await this.#settle(undefined);
  }

  /** Drains, and returns every lane's snapshot or changes. */
  async save(all: boolean): Promise<Uint8Array[]> {
    return this.#save(all ? 'all' : 'changes');
  }

  async *saveInParts(): AsyncGenerator<Uint8Array> {
    for (let parts = await this.#save('part'); parts.length > 0; parts = await this.#save('part')) yield* parts;
  }

  async close(): Promise<void> {
    this.#fail(new RunError('the run has ended.'));
    this.options.threads?.pool.resize(0);
    await this.#writing;
    this.#count();
  }

  async #save(saving: Saving): Promise<Uint8Array[]> {
    return [...(await this.#settle(saving)), ...this.#host.save(saving)];
  }

  async #settle(save: Saving | undefined): Promise<Uint8Array[]> {
    await this.#until(() => this.#unfinished.size === 0);
    this.#count();
    let state: Uint8Array[] | undefined = this.#workers ? undefined : [];
    void this.#workers?.ask(save).then((saved) => {
      state = saved;
      this.#wake();
    });
    await this.#until(() => state !== undefined);
    return state ?? [];
  }

  /** Only one caller may wait at a time, because there is only one `#wake`. */
  async #until(isReady: () => boolean): Promise<void> {
    while (!this.#failure && !isReady()) await new Promise<void>((resolve) => (this.#wake = resolve));
    if (this.#failure) throw this.#failure.error;
  }

  #hear(message: FromWorker): void {
    if (this.#failure) return;
    if (message.kind === 'mail') for (const mail of message.mail) this.#host.deliver(mail);
    else if (message.kind === 'finished') void this.#finish(message.part, message.results, message.failure);
    else if (message.kind === 'failed') this.#fail(errorOf(message.problem));
    else for (const report of message.reports) this.options.tally.add(report);
  }

  #finish({ epoch, isLast, fanOut }: Part, results: Results, failure: Problem | undefined): Promise<void> {
    this.#writing = this.#writing
      .then(async () => {
        if (this.#failure) return;
        await this.options.write(results);
        if (failure) throw errorOf(failure);
        const unfinished = this.#unfinished.get(epoch);
        if (!unfinished || ++unfinished.written % unfinished.writers > 0) return;
        if (!isLast) return (this.#workers ?? this.#host).resume(epoch);
        unfinished.onWritten(fanOut);
        this.#unfinished.delete(epoch);
        this.#workers?.release(epoch);
        this.#wake();
      })
      .catch((error) => this.#fail(error));
    return this.#writing;
  }

  #count(): void {
    for (const report of this.#host.reports()) this.options.tally.add(report);
  }

  #fail(error: unknown): void {
    if (this.#failure) return;
    this.#failure = { error };
    this.#host.stop();
    this.options.onFailure();
    this.#wake();
  }
}

const errorOf = ({ message, step }: Problem) => new RunError(message, step);
