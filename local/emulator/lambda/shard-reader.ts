import { call, type Service } from '../services/service.js';

/** As `GetRecords` gives it, with its data in base64. */
export interface StreamRecord {
  SequenceNumber: string;
  PartitionKey: string;
  Data: string;
  ApproximateArrivalTimestamp: number;
}

interface Page {
  Records: StreamRecord[];
  NextShardIterator?: string | null;
  MillisBehindLatest: number;
}

/** Lambda's limit on an event. */
const MAX_BATCH_BYTES = 6 * 1024 * 1024;
/** What an event adds around each record's data. */
const RECORD_OVERHEAD_BYTES = 500;
const FIRST_PAGE_RECORDS = 16;

const sizeOf = (record: StreamRecord) => record.Data.length + record.PartitionKey.length + RECORD_OVERHEAD_BYTES;

/** Reads one shard, and holds its records until they are dropped: about two batches at most. */
export class ShardReader {
  /** The shard is closed and has no more to read. */
  ended = false;
  #held: StreamRecord[] = [];
  #iterator: string | undefined;
  #pageRecords = FIRST_PAGE_RECORDS;

  /** `lastRead` is the sequence number to start after. */
  constructor(
    private readonly service: Service,
    private readonly shard: { StreamName: string; ShardId: string },
    private lastRead: string | undefined,
  ) {}

  /** The oldest records not yet dropped. `full` says that waiting would not make the batch longer. */
  async batch(maxRecords: number): Promise<{ records: StreamRecord[]; full: boolean }> {
    for (let more = true; ; ) {
      const records = this.#fitting(maxRecords);
      const full = this.ended || records.length === maxRecords || records.length < this.#held.length;
      if (full || !more) return { records, full };
      more = await this.#readPage();
    }
  }

  drop(count: number): void {
    this.#held = this.#held.slice(count);
  }

  #fitting(maxRecords: number): StreamRecord[] {
    let bytes = 0;
    const over = this.#held.findIndex((record, index) => {
      bytes += sizeOf(record);
      return index === maxRecords || (index > 0 && bytes > MAX_BATCH_BYTES);
    });
    return this.#held.slice(0, over < 0 ? undefined : over);
  }

  /** Returns whether there may be more at once. */
  async #readPage(): Promise<boolean> {
    const ShardIterator = this.#iterator ?? (await this.#newIterator());
    const Limit = this.#pageRecords;
    // Left unset if the call fails, as it does once the iterator has expired.
    this.#iterator = undefined;
    const page = await call<Page>(this.service, 'kinesis', 'GetRecords', { ShardIterator, Limit });
    this.#iterator = page.NextShardIterator ?? undefined;
    this.ended = this.#iterator === undefined;
    if (page.Records.length === 0) return page.MillisBehindLatest > 0;

    this.#held.push(...page.Records);
    this.lastRead = page.Records.at(-1)?.SequenceNumber;
    // Not every emulator limits a page's bytes, so its length follows the size of the records.
    const meanBytes = page.Records.reduce((sum, record) => sum + sizeOf(record), 0) / page.Records.length;
    this.#pageRecords = Math.min(4 * Limit, 10_000, Math.ceil(MAX_BATCH_BYTES / meanBytes));
    return page.Records.length === Limit || page.MillisBehindLatest > 0;
  }

  async #newIterator(): Promise<string> {
    const start = this.lastRead
      ? { ShardIteratorType: 'AFTER_SEQUENCE_NUMBER', StartingSequenceNumber: this.lastRead }
      : { ShardIteratorType: 'TRIM_HORIZON' };
    const input = { ...this.shard, ...start };
    return (await call<{ ShardIterator: string }>(this.service, 'kinesis', 'GetShardIterator', input)).ShardIterator;
  }
}
