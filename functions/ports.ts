/**
 * Everything that the handlers ask of the platform. The AWS adapters and the simulator's fakes both implement it.
 * Any call may throw, and one that throws may still have taken effect.
 */
export interface Ports {
  log: Log;
  table: Table;
  blobs: Blobs;
  sinks: Sinks;
  clock: Clock;
  telemetry: Telemetry;
}

/** A stream that the handlers write: the one that feeds a stage, or a Kinesis sink's. */
export type StreamId = { stage: string } | { sink: string };

export interface OutgoingRecord {
  data: Uint8Array;
  partitionKey: string;
  /** A decimal `ExplicitHashKey`. */
  hashKey?: string;
}

export interface Shard {
  id: string;
  /** None, one after a split, or two after a merge. They may have expired. */
  parents: string[];
  /** It takes no more records. */
  closed: boolean;
}

export interface Log {
  /** One `PutRecords`, within its limits. Returns the places in `records` of those that were not stored. */
  put(stream: StreamId, records: OutgoingRecord[]): Promise<number[]>;
  /** Every shard of a source's stream that has not expired, closed ones too. */
  listShards(source: string): Promise<Shard[]>;
  /**
   * Whether a source's shard holds no record after the sequence number `after` (null: none at all); undefined if
   * a bounded search cannot tell. It was already so at `quietAtMs`, so the search may start shortly before that.
   */
  isReadToEnd(source: string, shard: string, after: string | null, quietAtMs?: number): Promise<boolean | undefined>;
}

export interface Item {
  /** At least 1. */
  version: number;
  data: Uint8Array;
  /** How many draws the item has served: 0 before the first. */
  counter: number;
  /** Each lane's last draw: the version it gave, and the counter it got. */
  draws: Record<string, { version: number; counter: number }>;
}

/** Items under a string key. Every read is consistent, item by item; every write is atomic. */
export interface Table {
  /** One answer for each key, in order. The keys differ. */
  read(keys: string[]): Promise<(Item | undefined)[]>;
  /** Every item, by key. */
  scan(): Promise<Map<string, Item>>;
  /** Sets `version` and `data`, leaving the draws, if the item's version is `expected` (0: there is no item). */
  write(key: string, expected: number, version: number, data: Uint8Array): Promise<boolean>;
  /** Removes the item if its version is `expected`. */
  remove(key: string, expected: number): Promise<boolean>;
  /**
   * If the item's version is `expected`, and the lane has no draw or one of a lower version: adds 1 to the counter,
   * notes the draw and returns the new counter. Otherwise returns null.
   */
  draw(key: string, expected: number, lane: string, laneVersion: number): Promise<number | null>;
  /** Removes a lane's draw from an item that exists. */
  forgetDraw(key: string, lane: string): Promise<void>;
}

/** The pipeline's own bucket. */
export interface Blobs {
  put(name: string, bytes: Uint8Array): Promise<void>;
  /** Undefined when there is no such blob. A range is never empty. */
  get(name: string, range?: { offset: number; length: number }): Promise<Uint8Array | undefined>;
  /** Every name that starts with the prefix, ascending. */
  list(prefix: string): Promise<string[]>;
  /** Any number of names, which need not exist. */
  remove(names: string[]): Promise<void>;
}

export interface Row {
  /** The output record as JSON text: an object that has the sink's key fields. */
  json: string;
  /** Stored in the attribute `_seq`. At most 38 digits. */
  seq: bigint;
}

/** Destinations other than Kinesis, each known by its sink's name. */
export interface Sinks {
  /** Writes an object of JSON lines. The adapter puts the sink's prefix before `name`. */
  putObject(sink: string, name: string, bytes: Uint8Array): Promise<void>;
  /**
   * Writes each row unless the table has its key with a `_seq` that is no lower. The rows' keys differ. Returns those
   * that the table can never take (too big, a key of the wrong type), by place in `rows`.
   */
  upsert(sink: string, rows: Row[]): Promise<{ index: number; reason: string }[]>;
  /** Calls the function with a JSON payload and waits for it. Throws if the function does. */
  invoke(sink: string, payload: Uint8Array): Promise<void>;
}

export interface Clock {
  nowMs(): number;
  sleep(ms: number): Promise<void>;
  /** Letters and digits that no other call, in any process, returns. */
  nonce(): string;
}

/** One committed step. It holds nothing from any record. */
export interface StepReport {
  stage: string;
  lane: string;
  /** Epochs run, and the last of them. Both are 0 for a step that only held frames back. */
  epochs: number;
  lastEpoch: number;
  /** Kinesis records accepted. */
  accepted: number;
  outputs: number;
  deadLetters: number;
  heldFrames: number;
  stateBytes: number;
  headBytes: number;
  blobBytes: number;
  durationMs: number;
}

/** The pipeline as a whole, once a tick. */
export interface HealthReport {
  epochsInFlight: number;
  /** How long the slowest final lane has had epochs in flight without finishing one; 0 when there are none. */
  stalledMs: number;
  largestStateBytes: number;
}

export interface Telemetry {
  step(report: StepReport): void;
  health(report: HealthReport): void;
  warn(message: string): void;
}

/** What Lambda hands a function: consecutive records of one shard. */
export interface Batch {
  shard: string;
  records: { sequence: string; data: Uint8Array; arrivalMs: number }[];
}

export interface Invocation {
  remainingMs(): number;
}

/**
 * One container's handlers. Each returns only when its whole batch is committed and published. Otherwise it throws,
 * and must be given a batch that starts at the same record.
 */
export interface Handlers {
  split(source: string, batch: Batch, invocation: Invocation): Promise<void>;
  /** A worker or the merge, by `Stage.name`. */
  stage(name: string, batch: Batch, invocation: Invocation): Promise<void>;
  /** Runs on a schedule: moves time on for quiet sources, removes what nothing needs, and reports health. */
  tick(invocation: Invocation): Promise<void>;
}

export interface HandlerOptions {
  /** Set by `emulate --input`: input records are envelopes of chunks from these files, and failures flow in order. */
  files?: string[];
  /** Set by `emulate`: each sink's output is written as blobs under `OUTPUT_COPIES`, besides or instead of the sink. */
  copyOutputs?: 'also' | 'instead';
  /** The most that one lane's state may take when saved, before compression. */
  maxStateBytes?: number;
  /** Saved size of the state that a container keeps in memory for lanes other than the one it ran last. */
  cacheBytes?: number;
  /** What one step from each of a shard's senders may put into it in all. Bigger frames point to a blob. */
  shardBudgetBytes?: number;
}
