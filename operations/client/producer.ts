import { UsageError } from '../../base/errors.js';
import { fieldOf } from '../../base/keys.js';
import { whyNotValue } from '../../base/values/check.js';
import { type Connection, makeClients } from '../../connectors/aws/clients.js';
import { toJson } from '../../formats/json/stringify.js';
import { textLine } from '../../formats/text.js';
import type { Field, Fields } from '../../pipeline/fields.js';
import { DEFAULT_LIMITS, LineWriter } from './line-writer.js';

export interface ProducerOptions<T> extends Connection {
  /** The source's stream, by name or ARN. */
  stream: string;
  /** Records that agree in these fields go to the same shard. Without it all records share one shard. */
  partitionBy?: Fields<Field<T>>;
  /** With `'text'`, each record is a string of one line, sent as it is. Default `'jsonl'`. */
  format?: 'jsonl' | 'text';
  /** How long a record waits for others to share its request. Default 20. */
  lingerMs?: number;
  /** `send` waits while more than this is unconfirmed. Default 16 MiB. */
  maxBufferBytes?: number;
  /** How long a request is retried without any of it being stored. Default 60,000. */
  retryForMs?: number;
}

const LINE_OF = { jsonl: jsonLine, text: textLine };

/** Sends records to a source's stream: batched, at least once, and in order for each shard. */
export class Producer<T = unknown> {
  readonly #writer: LineWriter;
  readonly #keyFields: readonly string[];
  readonly #lineOf: (record: unknown) => string;

  constructor(options: ProducerOptions<T>) {
    const { stream, partitionBy = [], format = 'jsonl' } = options;
    if (!stream) throw new UsageError("a Producer needs `stream`: the name or ARN of the source's Kinesis stream.");
    if (!Object.hasOwn(LINE_OF, format)) throw new UsageError("a Producer's format is 'jsonl' or 'text'.");
    const limits = { ...DEFAULT_LIMITS };
    for (const name of ['lingerMs', 'maxBufferBytes', 'retryForMs'] as const) {
      limits[name] = options[name] ?? limits[name];
      if (!(limits[name] >= 0)) throw new UsageError(`a Producer's ${name} must be a number, 0 or more.`);
    }
    const warn = (message: string) => process.emitWarning(message, 'ShardlineWarning');
    this.#writer = new LineWriter(makeClients(options).kinesis, stream, warn, limits);
    this.#keyFields = [partitionBy].flat() as string[];
    this.#lineOf = LINE_OF[format];
  }

  /** Takes the record at once, and resolves when there is room for another. It is stored only after `flush`. */
  async send(record: T): Promise<void> {
    const line = this.#lineOf(record);
    await this.#writer.write(orderKeyOf(record, this.#keyFields), line);
  }

  /** Resolves when Kinesis has every record sent before the call. Rejects with a `ProducerError` otherwise. */
  flush(): Promise<void> {
    return this.#writer.flush();
  }
}

/** A lone string field is the partition key itself, so that other producers can reach the same shard. */
export function orderKeyOf(record: unknown, fields: readonly string[]): string {
  if (fields.length === 0) return 'all';
  const values = fields.map((field) => fieldOf(Object(record), field) ?? null);
  return values.map((value) => (typeof value === 'string' ? value : toJson(value))).join('|');
}

function jsonLine(record: unknown): string {
  const problem = record === undefined ? 'it is undefined' : whyNotValue(record);
  if (problem) throw new UsageError(`a record was not sent, because it is not plain data: ${problem}`);
  return toJson(record);
}
