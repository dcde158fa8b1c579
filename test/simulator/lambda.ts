import type { Invocation } from '../../dist/functions/ports.js';
import type { Process, World } from './world.js';

interface Container<Code> {
  code: Code;
  dead: boolean;
}

/** A Lambda function: any warm container may get any invocation, or be thrown away. */
export class FakeFunction<Code> {
  #warm: Container<Code>[] = [];

  constructor(
    private readonly world: World,
    readonly name: string,
    private load: () => Code,
    private readonly timeoutMs = world.timing.timeoutMs,
  ) {}

  /** Invocations under way finish on the old code. */
  deploy(load: () => Code): void {
    this.load = load;
    this.#warm = [];
  }

  /** `ended` hears whether the handler returned in time. */
  invoke(
    handler: (code: Code, invocation: Invocation) => Promise<void>,
    ended: (ok: boolean) => void,
    cpuMs = 0,
  ): void {
    const { scheduler, faults, running, errors, meter } = this.world;
    const warm = this.#warm;
    const container = this.#container();
    const startMs = scheduler.nowMs;
    let answered = false;
    const answer = (ok: boolean) => {
      if (answered) return;
      answered = true;
      cancelTimeout();
      meter.add(this.name, 'invoke', 0, Math.ceil(scheduler.nowMs - startMs));
      if (!container.dead) warm.push(container);
      scheduler.after(process.owedMs, () => ended(ok));
    };
    const crash = () => {
      container.dead = true;
      for (const other of running) if (other.container === container) running.delete(other);
      answer(false);
    };
    const process: Process = { fn: this.name, container, owedMs: cpuMs, crash };
    const cancelTimeout = scheduler.after(this.timeoutMs, () => (faults.strikes('zombie') ? answer(false) : crash()));
    const invocation = { remainingMs: () => startMs + this.timeoutMs - scheduler.nowMs - process.owedMs };
    const run = async () => {
      const [outcome] = await Promise.allSettled([handler(container.code, invocation)]);
      running.delete(process);
      if (container.dead) return;
      if (outcome.status === 'rejected') errors.push(outcome.reason);
      answer(outcome.status === 'fulfilled');
    };
    running.add(process);
    scheduler.after(this.world.timing.latencyMs('invoke', 0), run, process);
  }

  #container(): Container<Code> {
    const { faults } = this.world;
    const [warm] = this.#warm.splice(faults.random.int(0, this.#warm.length - 1), 1);
    return warm && !warm.dead && !faults.strikes('cold start') ? warm : { code: this.load(), dead: false };
  }
}
