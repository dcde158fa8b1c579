import { isDeepStrictEqual } from 'node:util';
import { messageOf, RunError, UsageError } from '../../base/errors.js';
import type { Input } from '../../connectors/file/input.js';
import { collect } from '../../functions/protocol/collect.js';
import { readLayout } from '../../functions/protocol/control.js';
import { readStatus, type Status } from '../../operations/status.js';
import type { Build } from './deployer.js';
import type { Emulator } from './emulator.js';
import { feedFiles, removeTakenBlobs } from './file-feed.js';
import { Semaphore } from './semaphore.js';

const STATUS_EVERY_MS = 250;
const POLLS_PER_COLLECTION = 4;
/** How long a stop waits for records that producers have already put. */
const SETTLE_MS = 10_000;

/** Keeps an emulator going until its files are done, it fails, or it is stopped. */
export class Supervisor {
  status: Status | undefined;
  progress = { bytesRead: 0, bytesTotal: null as number | null };
  readonly #stopping = new AbortController();
  /** Nothing may look at the functions while they are being replaced. */
  readonly #mutex = new Semaphore(1);
  #stoppedAtMs = Infinity;
  #polls = 0;
  #unfollowed: string | undefined;

  /** `compile` reads the pipeline's file afresh. */
  constructor(
    private readonly emulator: Emulator,
    private readonly compile: () => Promise<Build>,
  ) {}

  get isStopped(): boolean {
    return this.#stoppedAtMs < Infinity;
  }

  /** Takes no more input. What has been taken is still processed. */
  stop(): void {
    this.#stoppedAtMs = Date.now();
    this.emulator.stalls.stop();
    this.#stopping.abort();
    for (const mapping of this.emulator.deployer?.functions?.mappings.values() ?? []) mapping.flush();
    this.emulator.notifier.notify();
  }

  /** Throws if the new code cannot take over, and the old code then runs on. */
  reload(): Promise<void> {
    return this.#mutex.run(async () => {
      const { deployer, functions, options } = this.emulator;
      const build = await this.compile();
      const [before, after] = [functions.layout.plan, build.topology.plan].map(({ sources }) =>
        sources.map(({ name }) => name),
      );
      if (options.files && !isDeepStrictEqual(before, after)) {
        throw new UsageError('the sources cannot change while their files are being read. Start emulate again.');
      }
      if (!this.#stopping.signal.aborted) await deployer.deploy(build);
    });
  }

  async serve(): Promise<void> {
    await this.#watchUntil(
      () => this.isStopped && (this.emulator.functions.caughtUp || Date.now() > this.#stoppedAtMs + SETTLE_MS),
      () => true,
    );
    if (this.status?.drained === false && Date.now() > this.#stoppedAtMs + SETTLE_MS) {
      this.emulator.options.warn(`stopped with records in flight: ${this.status.holdUp?.reason ?? 'it was busy.'}`);
    }
  }

  async runFiles({ topology }: Build, inputs: Input[], follow: boolean): Promise<void> {
    const { emulator } = this;
    const { folder, savepoints, warn } = emulator.options;
    const [{ stream, segment }] = emulator.functions.feeds;
    const progress = folder.state.feed;
    const taken = () => Object.values(folder.state.checkpoints[stream])[0];
    let fed: PromiseSettledResult<void> | undefined;
    const feeding = feedFiles({
      graph: topology.graph,
      inputs,
      follow,
      leaveOpen: savepoints?.to !== undefined,
      fileNumber: savepoints?.fileNumber,
      batchSize: segment.batchSize,
      service: emulator.service,
      ports: emulator.stores,
      putBlob: (name, bytes) => emulator.putBlob(name, bytes),
      stream,
      progress,
      save: folder.save,
      taken,
      notifier: emulator.notifier,
      isFast: () => emulator.pace.isFast(emulator.functions.layout),
      signal: this.#stopping.signal,
      onRead: (bytesRead, bytesTotal) => Object.assign(this.progress, { bytesRead, bytesTotal }),
      warn,
    });
    Promise.allSettled([feeding]).then(([result]) => {
      fed = result;
      emulator.notifier.notify();
    });
    await this.#watchUntil(
      () => fed !== undefined && taken() === progress.sequence && emulator.functions.caughtUp,
      (status) => status?.drained ?? true,
    );
    await removeTakenBlobs({ progress, ports: emulator.stores, taken });
    // What was read before a fault in a file still counts.
    if (fed?.status === 'rejected') throw fed.reason;
  }

  /** Polls the status until the run is over: `mayEnd` holds, and a status that is read after that `confirms` it. */
  async #watchUntil(mayEnd: () => boolean, confirms: (status: Status | undefined) => boolean): Promise<void> {
    const { notifier } = this.emulator;
    try {
      for (let dueAtMs = Date.now() + STATUS_EVERY_MS; ; ) {
        const { count } = notifier;
        if (this.emulator.failure) throw this.emulator.failure;
        if (mayEnd() || Date.now() >= dueAtMs) {
          const ended = await this.#mutex.run(async () => {
            const isQuiet = mayEnd();
            return (await this.#poll()) && isQuiet && confirms(this.status);
          });
          if (ended) return;
          dueAtMs = Date.now() + STATUS_EVERY_MS;
        }
        await notifier.wait(count, dueAtMs - Date.now());
      }
    } finally {
      this.#stopping.abort();
    }
  }

  /** Returns false when the table could not be read, and may be later. */
  async #poll(): Promise<boolean> {
    const { stores, functions, options } = this.emulator;
    try {
      // A run over files has no ticks, which otherwise collect the garbage.
      if (options.files && ++this.#polls % POLLS_PER_COLLECTION === 0)
        await collect(this.emulator.portsFor(functions.layout.plan));
      this.status = await readStatus(stores);
    } catch (error) {
      if (options.files || this.isStopped) throw new RunError(`cannot read the pipeline's table: ${messageOf(error)}`);
      return false;
    }
    const { failure, plan } = this.status ?? {};
    if (failure) throw new RunError(failure.message, failure.step);
    if (plan && plan.id !== functions.layout.plan.id && plan.id !== this.#unfollowed) await this.#follow(plan.id);
    return true;
  }

  /** After `shardline upgrade`, does what `cdk deploy` would. */
  async #follow(plan: string): Promise<void> {
    const { stores, deployer, functions, options } = this.emulator;
    await functions.stop();
    try {
      const active = await readLayout(stores.table);
      if (active) await deployer.follow(active, await this.compile());
      options.tell(`Now running plan ${plan}.`);
    } catch (error) {
      if (!(error instanceof UsageError && options.watch)) throw error;
      this.#unfollowed = plan;
      options.warn(error.message);
    }
  }
}
