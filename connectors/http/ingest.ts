import { randomUUID } from 'node:crypto';
import { DEFAULT_FORMAT, type FormatName } from '../../formats/registry.js';
import { type Body, packRecords, Refusal, readText } from './body.js';

const MAX_KEY_LENGTH = 256;

export interface IngestOptions {
  /** The source's format. Default `jsonl`. */
  format?: FormatName;
  maxBodyBytes: number;
  /** 0 is no limit. */
  maxConcurrentRequests: number;
  /** Stores one record in the source's stream, and resolves only once the stream has it. */
  put(partitionKey: string, data: Uint8Array): Promise<void>;
  /** Is called when a `put` fails. The sender is not told why, because the cause names resources. */
  onError?(error: unknown): void;
}

export interface IngestRequest {
  method: string;
  /** By lower-case name. */
  header(name: string): string | undefined;
  body: Body;
}

export interface IngestResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

export type Ingest = (request: IngestRequest) => Promise<IngestResponse>;

export function respond(statusCode: number, body: object, headers: Record<string, string> = {}): IngestResponse {
  return {
    statusCode,
    headers: { 'content-type': 'application/json', 'x-content-type-options': 'nosniff', ...headers },
    body: `${JSON.stringify(body)}\n`,
  };
}

/** The HTTP source, apart from any server. A body is checked whole before any of it is stored. */
export function httpIngest(options: IngestOptions): Ingest {
  const { format = DEFAULT_FORMAT, maxBodyBytes, maxConcurrentRequests, put, onError } = options;
  const retrySoon = { 'retry-after': '1' };
  let open = 0;

  async function store(request: IngestRequest): Promise<void> {
    if (request.method !== 'POST' && request.method !== 'PUT') {
      throw new Refusal(405, 'Send records with POST or PUT.', { allow: 'POST, PUT' });
    }
    if (maxConcurrentRequests > 0 && open > maxConcurrentRequests) {
      throw new Refusal(429, `max_concurrent_requests is ${maxConcurrentRequests}. Send it again shortly.`, retrySoon);
    }
    const key = request.header('x-partition-key') || randomUUID();
    if (key.length > MAX_KEY_LENGTH) {
      throw new Refusal(400, `X-Partition-Key can be at most ${MAX_KEY_LENGTH} characters.`);
    }
    const records = packRecords(await readText(request.body, request.header('content-encoding'), maxBodyBytes), format);
    try {
      // One at a time, because Kinesis keeps no order within a batch.
      for (const record of records) await put(key, record);
    } catch (error) {
      onError?.(error);
      throw new Refusal(503, 'The stream did not confirm the records. Send them again.', retrySoon);
    }
  }

  return async (request) => {
    open++;
    try {
      await store(request);
      return respond(200, { stored: true });
    } catch (error) {
      if (error instanceof Refusal) return respond(error.status, { error: error.message }, error.headers);
      throw error;
    } finally {
      open--;
    }
  };
}
