import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../../base/errors.js';
import type { LogLine } from '../../../functions/aws/telemetry.js';
import { type Activity, activeSteps, nameSteps } from '../../../pipeline/activity.js';
import { type Stall, watchForStalls } from '../../run/stalls.js';

export type ToContainer = { event: unknown; timeoutMs: number } | 'stalled';

export type FromContainer =
  | Extract<Outcome, { kind: 'returned' | 'threw' }>
  | { kind: 'started' }
  | { kind: 'tracking'; activity: Activity }
  | { kind: 'fatal'; message: string }
  | { kind: 'logged'; line: string }
  | { kind: 'printed'; stream: 'stdout' | 'stderr'; text: string | Uint8Array };

/** How an invocation ended. After the last three, the container is gone. */
export type Outcome =
  | { kind: 'returned' }
  | { kind: 'threw'; name: string; message: string; step?: string }
  | { kind: 'crashed'; message: string }
  | { kind: 'timedOut'; message: string }
  | { kind: 'killed' };

export interface ContainerOptions {
  assetDir: string;
  env: Record<string, string>;
  /** Where the user's code prints when it writes to standard output. */
  stdout: NodeJS.WritableStream;
  onLog(line: LogLine): void;
  onStall?(stall: Stall): void;
  /** The pipeline's code has ended the container in a way that would end `run` too. No invocation need be under way. */
  onFatal?(message: string): void;
}

/** As on Lambda, loading does not count against the timeout. */
const LOAD_TIMEOUT_MS = 60_000;

/** One of Lambda's execution environments: a thread that has loaded the asset and takes one invocation at a time. */
export class Container {
  /** Its session token, by which its requests are known. */
  readonly id = randomUUID();
  alive = true;
  readonly #worker: Worker;
  #timer: NodeJS.Timeout | undefined;
  #timeoutMs = 0;
  #activity: Activity | undefined;
  #unwatch = () => {};
  /** The function's own account of why it exits. */
  #exitReason: string | undefined;
  #settle: ((outcome: Outcome) => void) | undefined;

  constructor(private readonly options: ContainerOptions) {
    const { assetDir, env, stdout } = options;
    this.#worker = new Worker(new URL('./container-thread.js', import.meta.url), {
      workerData: {
        entry: pathToFileURL(join(assetDir, 'index.mjs')).href,
        stdoutIsForData: stdout !== process.stdout,
      },
      env: { ...env, AWS_SESSION_TOKEN: this.id },
      execArgv: [],
    });
    this.#worker.on('message', (message: FromContainer) => {
      if (message.kind === 'printed') (message.stream === 'stdout' ? stdout : process.stderr).write(message.text);
      else if (message.kind === 'logged') this.#log(JSON.parse(message.line));
      else if (message.kind === 'started') this.#limit('timed out', this.#timeoutMs);
      else if (message.kind === 'tracking') this.#watch(message.activity);
      else if (message.kind === 'fatal') this.#fatal(message.message);
      else this.#settle?.(message);
    });
    this.#worker.on('error', (error) => this.#end({ kind: 'crashed', message: `crashed: ${messageOf(error)}` }));
    this.#worker.on('exit', (code) =>
      this.#end({
        kind: 'crashed',
        message: this.#exitReason ? `ended: ${this.#exitReason}` : `exited with status ${code}`,
      }),
    );
  }

  invoke(event: unknown, timeoutMs: number): Promise<Outcome> {
    if (!this.alive) return Promise.resolve({ kind: 'killed' });
    this.#timeoutMs = timeoutMs;
    this.#limit('had not loaded', Math.max(timeoutMs, LOAD_TIMEOUT_MS));
    this.#worker.postMessage({ event, timeoutMs } satisfies ToContainer);
    return new Promise((resolve) => {
      this.#settle = (outcome) => {
        clearTimeout(this.#timer);
        this.#settle = undefined;
        resolve(outcome);
      };
    });
  }

  kill(): Promise<unknown> {
    return this.#end({ kind: 'killed' });
  }

  #log(line: LogLine): void {
    this.options.onLog(line);
    if (line.ending === 'unsettled') this.#fatal(line.message);
    if (line.ending === 'exit') this.#exitReason = line.message.replace(/\.$/, '');
  }

  #watch(activity: Activity): void {
    if (!this.alive) return;
    this.#activity = activity;
    this.#unwatch = watchForStalls(activity, (stall) => {
      this.options.onStall?.(stall);
      this.#worker.postMessage('stalled' satisfies ToContainer);
    });
  }

  #fatal(message: string): void {
    if (!this.alive) return;
    this.options.onFatal?.(message);
    void this.kill();
  }

  #limit(what: string, ms: number): void {
    clearTimeout(this.#timer);
    if (!this.alive) return;
    this.#timer = setTimeout(() => {
      const steps = this.#activity ? activeSteps(this.#activity) : [];
      const where = steps.length > 0 ? `was in ${nameSteps(steps)} when it ` : '';
      void this.#end({ kind: 'timedOut', message: `${where}${what} after ${ms / 1000} s` });
    }, ms);
  }

  #end(outcome: Outcome): Promise<unknown> {
    this.alive = false;
    this.#unwatch();
    this.#settle?.(outcome);
    return this.#worker.terminate();
  }
}
