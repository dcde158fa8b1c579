import { createHash } from 'node:crypto';
import { type KinesisClient, PutRecordsCommand } from '@aws-sdk/client-kinesis';
import { streamAddress } from '../../functions/aws/log.js';
import { messageOf, ShardlineError, UsageError } from '../../pipeline/errors.js';
import { Backoff, isTransient } from './retry.js';

const MAX_KEY_LENGTH = 256;
const MAX_RECORD_BYTES = 1024 * 1024;
const MAX_REQUEST_BYTES = 5 * 1024 * 1024;
const MAX_REQUEST_RECORDS = 500;
const MAX_REQUESTS_IN_FLIGHT = 4;
/** A quarter of what a shard takes in a second, so that a throttled shard still finds room for a pack. */
const PACK_BYTES = 256 * 1024;

/** A producer gave up. It sends nothing more, since a later record would overtake those in `unsent`. */
export class ProducerError extends ShardlineError {
  override name = 'ProducerError';

  constructor(
    message: string,
    /** The lines that Kinesis did not confirm, each key's in order. */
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

/** Consecutive lines of one key, which travel as one Kinesis record. */
interface Pack {
  key: string;
  header: string;
  lines: string[];
  bytes: number;
  /** It has been offered to Kinesis, so it takes no more lines. */
  sealed: boolean;
}

/**
 * Writes lines to a stream and keeps each key's order. PutRecords keeps no order, even within a request, so a key
 * has at most one record on its way. Throughput comes from packing the key's waiting lines into that record.
 */
export class LineWriter {
  /** Each key's unconfirmed packs, oldest first. */
  readonly #packs = new Map<string, Pack[]>();
  /** Keys whose oldest pack is not on its way, longest waiting first. */
  readonly #ready = new Set<string>();
  #bufferedBytes = 0;
  #requests = 0;
  #linger: NodeJS.Timeout | undefined;
  #waiters: (() => void)[] = [];
  #fault: { cause: unknown } | undefined;

  constructor(
    private readonly kinesis: KinesisClient,
    private readonly stream: string,
    private readonly limits = DEFAULT_LIMITS,
  ) {}

  /** Takes the line at once, and resolves when there is room for another. `header` starts each Kinesis record. */
  async write(anyKey: string, line: string, header = ''): Promise<void> {
    if (this.#fault) return this.#fail(line);
    this.#append(partitionKeyOf(anyKey), line, header);
    this.#linger ??= setTimeout(() => this.#dispatch(), this.limits.lingerMs);
    if (this.#bufferedBytes <= this.limits.maxBufferBytes) return;
    await this.#until(() => this.#bufferedBytes <= this.limits.maxBufferBytes);
  }

  /** Resolves when every line written before the call is stored. Later lines do not delay it. */
  async flush(): Promise<void> {
    const newest = [...this.#packs.values()].map((packs) => packs[packs.length - 1]);
    await this.#until(() => {
      while (newest.length > 0 && this.#isStored(newest[newest.length - 1])) newest.pop();
      return newest.length === 0;
    });
  }

  #isStored(pack: Pack): boolean {
    return !this.#packs.get(pack.key)?.includes(pack);
  }

  #append(key: string, line: string, header: string): void {
    const lineBytes = Buffer.byteLength(line) + 1;
    const fixedBytes = Buffer.byteLength(key) + Buffer.byteLength(header);
    if (fixedBytes + lineBytes > MAX_RECORD_BYTES) {
      throw new UsageError(
        `a record of ${lineBytes} bytes was not sent: Kinesis takes at most ${MAX_RECORD_BYTES} with the key. ` +
          'Store its bulk elsewhere and send a reference.',
      );
    }
    const packs = this.#packs.get(key) ?? [];
    if (packs.length === 0) {
      this.#packs.set(key, packs);
      this.#ready.add(key);
    }
    let pack = packs.at(-1);
    if (!pack || pack.sealed || pack.header !== header || pack.bytes + lineBytes > PACK_BYTES) {
      pack = { key, header, lines: [], bytes: fixedBytes, sealed: false };
      packs.push(pack);
      this.#bufferedBytes += fixedBytes;
    }
    pack.lines.push(line);
    pack.bytes += lineBytes;
    this.#bufferedBytes += lineBytes;
  }

  async #until(isDone: () => boolean): Promise<void> {
    this.#dispatch();
    while (!this.#fault && !isDone()) await this.#nextChange();
    if (this.#fault) await this.#fail();
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  #changed(): void {
    this.#dispatch();
    for (const wake of this.#waiters.splice(0)) wake();
  }

  async #fail(...refused: string[]): Promise<never> {
    // Only when the other requests have ended is it known which lines are unconfirmed.
    while (this.#requests > 0) await this.#nextChange();
    const unsent = [...this.#packs.values()]
      .flat()
      .flatMap((pack) => pack.lines)
      .concat(refused);
    const cause = this.#fault?.cause;
    const message = `could not write to stream "${this.stream}" (${unsent.length} unsent): ${messageOf(cause)}`;
    throw new ProducerError(message, unsent, { cause });
  }

  #dispatch(): void {
    clearTimeout(this.#linger);
    this.#linger = undefined;
    while (!this.#fault && this.#ready.size > 0 && this.#requests < MAX_REQUESTS_IN_FLIGHT) {
      this.#requests++;
      this.#deliver(this.#takeRequest())
        .catch((cause) => {
          this.#fault ??= { cause };
        })
        .finally(() => {
          this.#requests--;
          this.#changed();
        });
    }
  }

  #takeRequest(): Pack[] {
    const request: Pack[] = [];
    let bytes = 0;
    for (const key of this.#ready) {
      const [pack] = this.#packs.get(key) as Pack[];
      bytes += pack.bytes;
      if (bytes > MAX_REQUEST_BYTES || request.length === MAX_REQUEST_RECORDS) break;
      pack.sealed = true;
      request.push(pack);
      this.#ready.delete(key);
    }
    return request;
  }

  async #deliver(request: Pack[]): Promise<void> {
    let backoff = new Backoff(this.limits.retryForMs);
    for (let pending = request; ; ) {
      const { refused, cause } = await putPacks(this.kinesis, this.stream, pending);
      for (const pack of pending) if (!refused.has(pack)) this.#confirm(pack);
      if (refused.size === 0) return;
      if (refused.size < pending.length) backoff = new Backoff(this.limits.retryForMs);
      pending = [...refused];
      this.#changed();
      if (this.#fault || !(await backoff.wait())) throw cause;
    }
  }

  #confirm({ key, bytes }: Pack): void {
    const packs = this.#packs.get(key) as Pack[];
    packs.shift();
    this.#bufferedBytes -= bytes;
    if (packs.length > 0) this.#ready.add(key);
    else this.#packs.delete(key);
  }
}

/** A key that Kinesis would refuse is replaced by its hash. */
function partitionKeyOf(key: string): string {
  return key !== '' && key.length <= MAX_KEY_LENGTH ? key : createHash('sha256').update(key).digest('hex');
}

/** One try. Returns the packs worth another, and throws when none can succeed. */
async function putPacks(kinesis: KinesisClient, stream: string, packs: Pack[]) {
  const Records = packs.map(({ key, header, lines }) => ({
    PartitionKey: key,
    Data: Buffer.from(`${header}${lines.join('\n')}\n`),
  }));
  try {
    const { Records: results = [] } = await kinesis.send(new PutRecordsCommand({ ...streamAddress(stream), Records }));
    const failure = results.find((result) => result.ErrorCode);
    return {
      refused: new Set(packs.filter((_, index) => !results[index]?.SequenceNumber)),
      cause: failure && new Error(`${failure.ErrorCode}: ${failure.ErrorMessage}`),
    };
  } catch (cause) {
    if (!isTransient(cause)) throw cause;
    return { refused: new Set(packs), cause };
  }
}
