import { Semaphore } from '../semaphore.js';
import { Container, type ContainerOptions, type Outcome } from './container.js';

export interface FunctionOptions extends ContainerOptions {
  timeoutMs: number;
  maxContainers: number;
  /** Shared by all functions, to honour `max_runners`. */
  runners: Semaphore;
}

/** A container is slow to start, so a small run is over sooner without a second. */
const SCALE_OUT_MS = 750;

/** Stands between an invocation and its container, to inject faults. */
export type Interference = (container: Container, invoke: () => Promise<Outcome>) => Promise<Outcome>;

/** One Lambda function. It adds a container when a batch has had to wait, and any of them may be given any shard. */
export class EmulatedFunction {
  readonly #semaphore = new Semaphore(1);
  #concurrency = 1;
  /** Each with the shard that it served last. */
  readonly #idle = new Map<Container, string>();
  readonly #busy = new Set<Container>();
  #stopped = false;

  constructor(private readonly options: FunctionOptions) {}

  /** Loads the asset while the first records are on their way. */
  warmUp(): void {
    this.#idle.set(new Container(this.options), '');
  }

  invoke(event: unknown, shard: string, interfere: Interference = (_, invoke) => invoke()): Promise<Outcome> {
    const { runners, timeoutMs, maxContainers } = this.options;
    const scaleOut = setTimeout(() => {
      if (this.#concurrency === maxContainers) return;
      this.#concurrency++;
      this.#semaphore.release();
    }, SCALE_OUT_MS);
    return this.#semaphore.run(() => {
      clearTimeout(scaleOut);
      return runners.run(async () => {
        if (this.#stopped) return { kind: 'killed' };
        const container = this.#take(shard);
        const outcome = await interfere(container, () => container.invoke(event, timeoutMs));
        this.#busy.delete(container);
        this.#idle.set(container, shard);
        return outcome;
      });
    });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#idle.keys(), ...this.#busy].map((container) => container.kill()));
  }

  /** The shard's last container has its state in memory. */
  #take(shard: string): Container {
    for (const container of this.#idle.keys()) if (!container.alive) this.#idle.delete(container);
    const idle = [...this.#idle.keys()];
    const container = idle.findLast((it) => this.#idle.get(it) === shard) ?? idle[0] ?? new Container(this.options);
    this.#idle.delete(container);
    this.#busy.add(container);
    return container;
  }
}
