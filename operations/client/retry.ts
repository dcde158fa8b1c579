import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_WAIT_MS = 50;
const LONGEST_WAIT_MS = 2000;
const NETWORK_FAULT = /^E(CONN\w+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH)$/;

/** Whether the same request may succeed later: throttling, a fault of the service, or of the network. */
export function isTransient(error: unknown): boolean {
  const { name, code, $metadata } = error as { name?: string; code?: string; $metadata?: { httpStatusCode?: number } };
  if (/Throttl|ThroughputExceeded|LimitExceeded|SlowDown|Timeout/.test(name ?? '')) return true;
  return ($metadata?.httpStatusCode ?? 0) >= 500 || NETWORK_FAULT.test(code ?? '');
}

/** Growing, jittered waits between the tries of one request, for at most `budgetMs` in all. */
export class Backoff {
  readonly #deadlineMs: number;
  #waitMs = FIRST_WAIT_MS;

  constructor(budgetMs: number) {
    this.#deadlineMs = Date.now() + budgetMs;
  }

  /** Resolves to false, at once, when the budget is spent. */
  async wait(signal?: AbortSignal): Promise<boolean> {
    const leftMs = this.#deadlineMs - Date.now();
    if (leftMs <= 0) return false;
    await sleep(Math.min(leftMs, this.#waitMs * (0.5 + Math.random() / 2)), undefined, { signal });
    this.#waitMs = Math.min(this.#waitMs * 2, LONGEST_WAIT_MS);
    return true;
  }
}

const READ_RETRY_MS = 60_000;

/** Makes a request that changes nothing, and repeats it through transient faults for up to a minute. */
export async function readWithRetries<T>(request: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (const backoff = new Backoff(READ_RETRY_MS); ; ) {
    try {
      return await request();
    } catch (error) {
      if (!isTransient(error) || !(await backoff.wait(signal))) throw error;
    }
  }
}
