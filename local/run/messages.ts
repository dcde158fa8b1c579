import type { MessagePort, TransferListItem } from 'node:worker_threads';
import { messageOf, RunError, ShardlineError } from '../../base/errors.js';
import { throwSiteOf } from '../../base/throw-site.js';
import type { Activity } from '../../pipeline/activity.js';
import type { Chunk } from '../../pipeline/input.js';
import type { Plan } from '../../planner/plan.js';
import type { Results } from './engine.js';
import type { Mail, Part, Saving } from './host.js';
import type { LaneReport } from './tally.js';

export interface Start {
  kind: 'start';
  thread: number;
  file: string;
  modulePath: string;
  env: Record<string, string>;
  plan: Plan;
  files: readonly string[];
  firstEpoch: number;
  state: Uint8Array[];
  /** The folder of a savepoint to start from, in place of `state`. */
  savepoint: string | undefined;
  /** A port to each other worker, by thread number. The worker's own entry is undefined. */
  peers: (MessagePort | undefined)[];
  /** In shared memory, by thread number: how many epochs each worker has been given and has not yet read. */
  backlog: Int32Array;
  /** In shared memory: where the worker notes which steps it is running. */
  activity: Activity;
  stdoutIsForData: boolean;
}

/** A `RunError`, which would lose its class between threads. */
export interface Problem {
  message: string;
  step?: string;
}

export type ToWorker =
  | Start
  | { kind: 'read'; epoch: number; chunks: Chunk[] }
  /** The next part of the epoch may be sent. */
  | { kind: 'resume'; epoch: number }
  /** Its calls have made no progress for a while. */
  | { kind: 'stalled'; progress: number }
  /** Each is answered by one `answer`. */
  | { kind: 'ask'; save?: Saving };

export type FromWorker =
  | { kind: 'mail'; mail: Mail[] }
  | { kind: 'finished'; part: Part; results: Results; failure: Problem | undefined }
  | { kind: 'progress'; reports: LaneReport[] }
  | { kind: 'answer'; reports: LaneReport[]; state: Uint8Array[] }
  | { kind: 'failed'; problem: Problem };

export function problemOf(error: unknown): Problem {
  if (error instanceof ShardlineError)
    return { message: error.message, step: error instanceof RunError ? error.step : undefined };
  const site = throwSiteOf(error);
  return { message: `a worker thread failed: ${messageOf(error)}${site ? ` (${site})` : ''}` };
}

/** The buffers to transfer with a message. Each byte array in the list must be the only user of its buffer. */
export const buffersOf = (list: readonly unknown[]): TransferListItem[] =>
  list.flatMap((it) => (it instanceof Uint8Array ? [it.buffer as ArrayBuffer] : []));
