import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Notifier } from '../notifier.js';
import { call, type Service } from '../services/service.js';
import { ShardReader, type StreamRecord } from './shard-reader.js';

/** As Lambda does. Records that come through the emulator's own port do not wait for it. */
const POLL_MS = 1000;
/** A shard that ends has the shards listed at once, but its children may not be there yet. */
const LIST_MS = 5000;
const FIRST_RETRY_MS = 10;
const MAX_RETRY_MS = 1000;
/** How many batches back a replay starts. */
const REPLAYED_BATCHES = 4;

export interface Attempt {
  shard: string;
  records: StreamRecord[];
  /** Attempts in a row, just before this one, that got nothing done. */
  failures: number;
}

export interface Delivery {
  /** How many of the records are done with. The rest come again, perhaps with more after them. */
  done: number;
  /** Earlier batches come again too, as they do when a mapping is replaced. */
  replay?: boolean;
}

export interface MappingOptions {
  service: Service;
  stream: string;
  batchSize: number;
  batchTimeMs: number;
  /** By shard, the sequence number of the last record done with. Kept up to date. */
  checkpoints: Record<string, string>;
  deliver(attempt: Attempt): Promise<Delivery>;
  /** A checkpoint or `caughtUp` may have changed. */
  onProgress(): void;
  /** A read of the stream failed, and will be tried again. */
  onError(error: unknown, failures: number): void;
}

interface ShardInfo {
  ShardId: string;
  ParentShardId?: string;
  AdjacentParentShardId?: string;
}

/** An event source mapping: one batch at a time from each shard, retried until it succeeds, parents before children. */
export class Mapping {
  readonly uuid = randomUUID();
  /** Notified when the stream has been written to. */
  readonly notifier = new Notifier();
  #enabled = true;
  #flushing = false;
  #delivering = 0;
  readonly #stopping = new AbortController();
  readonly #pollers = new Map<string, Promise<void>>();
  readonly #finished = new Set<string>();
  /** Notified when a shard has ended. */
  readonly #endings = new Notifier();
  #listedAt: number | undefined;
  /** By shard, the notifier's count when the shard was last found to be empty. */
  readonly #emptyAt = new Map<string, number>();
  readonly #watching: Promise<void>;

  constructor(readonly options: MappingOptions) {
    this.#watching = this.#watchShards();
  }

  get state(): 'Enabled' | 'Disabling' | 'Disabled' {
    if (this.#enabled) return 'Enabled';
    return this.#delivering > 0 ? 'Disabling' : 'Disabled';
  }

  /** Every record that the notifier was told of is done with, or the mapping is paused. */
  get caughtUp(): boolean {
    if (this.state === 'Disabled') return true;
    const isEmpty = (shard: string) => this.#finished.has(shard) || this.#emptyAt.get(shard) === this.notifier.count;
    return this.#listedAt === this.#endings.count && [...this.#pollers.keys()].every(isEmpty);
  }

  enable(enabled: boolean): void {
    this.#enabled = enabled;
    this.notifier.notify();
  }

  /** From now on no batch waits to be filled. */
  flush(): void {
    this.#flushing = true;
    this.notifier.notify();
  }

  /** Resolves once the deliveries under way have ended. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.notifier.notify();
    this.#endings.notify();
    await this.#watching;
    await Promise.all(this.#pollers.values());
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#stopping.signal }).catch(() => {});
  }

  /** Calls `poll` until the mapping stops, pausing for longer each time in a row that it throws or returns false. */
  async #repeat(poll: (failures: number) => Promise<boolean | 'finished'>): Promise<void> {
    for (let failures = 0; !this.#stopping.signal.aborted; ) {
      const result = await poll(failures).catch((error) => this.options.onError(error, failures + 1));
      if (result === 'finished') return;
      if (result) failures = 0;
      else await this.#pause(Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** failures++));
    }
  }

  #watchShards(): Promise<void> {
    return this.#repeat(async () => {
      const { count } = this.#endings;
      const shards = await this.#listShards();
      const isPending = (id?: string) => shards.some((it) => it.ShardId === id && !this.#finished.has(id));
      for (const { ShardId, ParentShardId, AdjacentParentShardId } of shards) {
        if (this.#pollers.has(ShardId) || isPending(ParentShardId) || isPending(AdjacentParentShardId)) continue;
        this.#pollers.set(ShardId, this.#poll(ShardId));
      }
      this.#listedAt = count;
      await this.#endings.wait(count, LIST_MS);
      return true;
    });
  }

  async #listShards(): Promise<ShardInfo[]> {
    const shards: ShardInfo[] = [];
    for (let input: object | undefined = { StreamName: this.options.stream }; input; ) {
      const page: { Shards: ShardInfo[]; NextToken?: string } = await call(
        this.options.service,
        'kinesis',
        'ListShards',
        input,
      );
      shards.push(...page.Shards);
      input = page.NextToken ? { NextToken: page.NextToken } : undefined;
    }
    return shards;
  }

  #poll(shard: string): Promise<void> {
    const { service, stream, batchSize, batchTimeMs, checkpoints, deliver, onProgress } = this.options;
    const readerAfter = (sequence?: string) =>
      new ShardReader(service, { StreamName: stream, ShardId: shard }, sequence);
    let earlier: (string | undefined)[] = [checkpoints[shard]];
    let reader = readerAfter(earlier[0]);
    let dueAtMs: number | undefined;

    return this.#repeat(async (failures) => {
      const count = this.notifier.count;
      const { records, full } = await reader.batch(batchSize);
      if (records.length === 0 && reader.ended) {
        this.#finished.add(shard);
        this.#endings.notify();
        return 'finished';
      }
      if (records.length === 0) this.#emptyAt.set(shard, count);
      else this.#emptyAt.delete(shard);
      onProgress();

      const isReady = records.length > 0 && this.#enabled;
      if (isReady) dueAtMs ??= Date.now() + batchTimeMs;
      const waitMs = !isReady ? POLL_MS : full || this.#flushing ? 0 : (dueAtMs as number) - Date.now();
      if (waitMs > 0) return this.notifier.wait(count, Math.min(waitMs, POLL_MS)).then(() => true);

      this.#delivering++;
      const { done, replay } = await deliver({ shard, records, failures }).finally(() => this.#delivering--);
      if (done === 0) return false;
      dueAtMs = undefined;
      reader.drop(done);
      checkpoints[shard] = records[done - 1].SequenceNumber;
      earlier = [...earlier.slice(-REPLAYED_BATCHES), checkpoints[shard]];
      if (replay) {
        earlier.length = 1;
        reader = readerAfter(earlier[0]);
      }
      return true;
    });
  }
}
