import { hash } from 'node:crypto';
import { RunError } from '../base/errors.js';
import type { Ports } from '../functions/ports.js';
import { findHoldUp } from '../functions/protocol/hold-up.js';
import { changeQueue, type Queue, type Receipt, type Request, readQueue } from '../functions/protocol/request-queue.js';
import { readTableSnapshot, type TableSnapshot } from '../functions/protocol/table-snapshot.js';
import { isCatchingUp } from '../functions/savepoints/catch-up.js';

export type Store = Pick<Ports, 'table' | 'blobs' | 'clock'>;

/** On AWS the tick runs once a minute. */
const DEFAULT_TIMEOUT_MS = 300_000;
const POLL_MS = 500;
/** A command waits while the queue is this long, which keeps its table item small. */
const MAX_PENDING = 64;

/** A command's side of the request queue. Each wait ends after `timeoutMs`, with an error that ends in `advice`. */
export class Requester {
  constructor(
    private readonly store: Store,
    private readonly advice: string,
    private readonly timeoutMs = DEFAULT_TIMEOUT_MS,
  ) {}

  newId(): string {
    return BigInt(`0x${hash('sha256', this.store.clock.nonce()).slice(0, 24)}`).toString();
  }

  async snapshot(): Promise<TableSnapshot> {
    const snapshot = await readTableSnapshot(this.store.table);
    if (snapshot) return snapshot;
    throw new RunError('the pipeline has not recorded its plan yet. Its first tick does; try again in a minute.');
  }

  /** Adds a request to the queue. `change` is made in the same write, and may throw to prevent both. */
  async add(request: Request, change = (queue: Queue) => queue): Promise<void> {
    const { table } = this.store;
    await this.until('room for its request', async () => (await readQueue(table)).pending.length < MAX_PENDING);
    await changeQueue(table, (queue) => {
      const isAdded = [...queue.pending, ...queue.receipts].some(({ id }) => id === request.id);
      return isAdded ? undefined : { ...change(queue), pending: [...queue.pending, request] };
    });
  }

  /** Waits until the request, and so all before it, has been run by every lane. Returns the latest receipts. */
  async finished(id: string): Promise<Receipt[]> {
    const { receipts } = await this.until('the tick function to take its request', async () => {
      const queue = await readQueue(this.store.table);
      return !queue.pending.some((request) => request.id === id) && queue;
    });
    await this.caughtUp();
    return receipts;
  }

  /** Waits until every epoch that has begun is done. */
  async caughtUp(): Promise<void> {
    const { epoch } = await this.snapshot();
    await this.until(`epoch ${epoch} to be done`, async () => (await this.snapshot()).done >= epoch);
  }

  async until<T>(awaited: string, look: () => Promise<T | false>): Promise<T> {
    const { clock } = this.store;
    for (const deadlineMs = clock.nowMs() + this.timeoutMs; ; await clock.sleep(POLL_MS)) {
      const found = await look();
      if (found !== false) return found;
      if (clock.nowMs() < deadlineMs) continue;
      const snapshot = await this.snapshot();
      const why = whyHeldUp(snapshot, clock.nowMs());
      throw new RunError(`waited ${this.timeoutMs / 1000} s for ${awaited}. ${why}\n${this.advice}`);
    }
  }
}

function whyHeldUp(snapshot: TableSnapshot, nowMs: number): string {
  if (snapshot.control.upgradingTo !== null) return 'An upgrade or a restore has stopped the input.';
  if (isCatchingUp(snapshot)) return 'The pipeline is still reading its input again after a rewind.';
  return findHoldUp(snapshot, nowMs)?.reason ?? 'See "shardline status", and the log of the tick function.';
}
