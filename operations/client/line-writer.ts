import { type KinesisClient, PutRecordsCommand } from '@aws-sdk/client-kinesis';
import { messageOf, ShardlineError } from '../../base/errors.js';
import { streamAddress } from '../../connectors/kinesis/address.js';
import { hasSeveralKeys, type Line, lineOf, type Pack, packRequest, recordOf } from './packs.js';
import { Backoff, isTransient } from './retry.js';
import { ShardMap } from './shard-map.js';

/** A producer gave up. It sends nothing more, since a later record would overtake those in `unsent`. */
export class ProducerError extends ShardlineError {
  override name = 'ProducerError';

  constructor(
    message: string,
    /** The lines that Kinesis did not confirm, in the order of sending. */
    readonly unsent: readonly string[],
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface WriterLimits {
  lingerMs: number;
  maxBufferBytes: number;
  retryForMs: number;
}

export const DEFAULT_LIMITS: WriterLimits = { lingerMs: 20, maxBufferBytes: 16 * 1024 * 1024, retryForMs: 60_000 };

/**
 * Writes lines to a stream so that each shard has its lines in the order of sending. Order within each key is not
 * enough: a source's clock follows the highest time of a shard, so one key's later lines would make another's late.
 *
 * PutRecords keeps no order, even within a request. So one request is on its way at a time, with one Kinesis record
 * for each shard. Throughput comes from packing the shard's waiting lines into that record.
 */
export class LineWriter {
  /** The lines that Kinesis has not confirmed, oldest first. */
  #queue: Line[] = [];
  #written = 0;
  #bufferedBytes = 0;
  #isSending = false;
  #linger: NodeJS.Timeout | undefined;
  #waiters: (() => void)[] = [];
  #fault: { cause: unknown } | undefined;
  readonly #shards: ShardMap;

  constructor(
    private readonly kinesis: KinesisClient,
    private readonly stream: string,
    private readonly warn: (message: string) => void,
    private readonly limits = DEFAULT_LIMITS,
  ) {
    this.#shards = new ShardMap(kinesis, stream, warn);
  }

  /** Takes the line at once, and resolves when there is room for another. `header` starts each Kinesis record. */
  async write(key: string, text: string, header = ''): Promise<void> {
    if (this.#fault) this.#fail(text);
    const line = lineOf(this.#written++, key, text, header);
    this.#queue.push(line);
    this.#bufferedBytes += heldBytes(line);
    if (!this.#isSending) this.#linger ??= setTimeout(() => this.#drain(), this.limits.lingerMs);
    if (this.#bufferedBytes <= this.limits.maxBufferBytes) return;
    await this.#until(() => this.#bufferedBytes <= this.limits.maxBufferBytes);
  }

  /** Resolves when every line written before the call is stored. */
  async flush(): Promise<void> {
    const written = this.#written;
    await this.#until(() => this.#queue.length === 0 || this.#queue[0].number >= written);
    // Whoever flushes and then reshards can count on the next lines being packed for the new shards.
    this.#shards.expire();
  }

  async #until(isDone: () => boolean): Promise<void> {
    void this.#drain();
    while (!this.#fault && !isDone()) await new Promise<void>((resolve) => this.#waiters.push(resolve));
    if (this.#fault) this.#fail();
  }

  #wakeWaiters(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }

  #fail(...refused: string[]): never {
    const unsent = this.#queue.map(({ text }) => text).concat(refused);
    const cause = this.#fault?.cause;
    const message = `could not write to stream "${this.stream}" (${unsent.length} unsent): ${messageOf(cause)}`;
    throw new ProducerError(message, unsent, { cause });
  }

  /** Sends until the queue is empty. It never rejects: whoever waits is told of a fault. */
  async #drain(): Promise<void> {
    clearTimeout(this.#linger);
    this.#linger = undefined;
    if (this.#isSending || this.#fault) return;
    this.#isSending = true;
    try {
      while (this.#queue.length > 0) await this.#deliver();
    } catch (cause) {
      this.#fault = { cause };
      this.#wakeWaiters();
    }
    this.#isSending = false;
  }

  /**
   * Stores one request's worth of lines. While a shard refuses its share, the others get nothing new: if they ran on,
   * the pipeline could take the refusing shard for idle, and its lines would be late.
   */
  async #deliver(): Promise<void> {
    let backoff = new Backoff(this.limits.retryForMs);
    for (let lines = this.#queue; ; ) {
      const { refused, cause } = await this.#put(lines);
      if (refused.length === 0) return;
      if (refused.length < lines.length) backoff = new Backoff(this.limits.retryForMs);
      lines = refused;
      if (!(await backoff.wait())) throw cause;
    }
  }

  /** One try, packed afresh because a throttled stream may well have been resharded since the last one. */
  async #put(lines: Line[]): Promise<{ refused: Line[]; cause: unknown }> {
    let packs: Pack[] | undefined;
    try {
      // Lines of one key share a shard whatever the shards are, so they need no listing.
      packs = packRequest(lines, hasSeveralKeys(lines) ? await this.#shards.current() : undefined);
      const request = new PutRecordsCommand({ ...streamAddress(this.stream), Records: packs.map(recordOf) });
      const { Records: results = [] } = await this.kinesis.send(request);
      const stored = packs.filter((_, index) => results[index]?.SequenceNumber);
      for (const [index, pack] of packs.entries()) this.#checkShard(pack, results[index]?.ShardId);
      this.#confirm(stored);
      const failure = results.find((result) => result.ErrorCode);
      return {
        refused: linesIn(packs.filter((pack) => !stored.includes(pack))),
        cause: failure && new Error(`${failure.ErrorCode}: ${failure.ErrorMessage}`),
      };
    } catch (cause) {
      if (!isTransient(cause)) throw cause;
      return { refused: packs ? linesIn(packs) : [...lines], cause };
    }
  }

  /** Kinesis has no put that fails if a shard has closed, so a reshard can only be noticed afterwards. */
  #checkShard({ shard, lines }: Pack, storedIn: string | undefined): void {
    if (shard === undefined || storedIn === undefined || storedIn === shard) return;
    this.#shards.discard();
    if (!hasSeveralKeys(lines)) return;
    this.warn(
      `stream "${this.stream}" was resharded while ${lines.length} records were on their way to ${shard}. They are ` +
        `all stored in ${storedIn}, but the pipeline may take some of them after records that were sent later.`,
    );
  }

  #confirm(packs: Pack[]): void {
    const stored = new Set(packs.flatMap(({ lines }) => lines));
    // A request takes only the oldest lines, so the rest of a long queue need not be searched.
    const end = Math.max(-1, ...packs.map(({ lines }) => this.#queue.indexOf(lines[lines.length - 1]))) + 1;
    const refused = this.#queue.slice(0, end).filter((line) => !stored.has(line));
    this.#queue = refused.concat(this.#queue.slice(end));
    for (const line of stored) this.#bufferedBytes -= heldBytes(line);
    this.#wakeWaiters();
  }
}

const heldBytes = ({ key, bytes }: Line) => key.length + bytes;

const linesIn = (packs: Pack[]) => packs.flatMap(({ lines }) => lines).sort((a, b) => a.number - b.number);
