import type { Context } from './context.js';
import { type Draft, parallelismOf } from './placement.js';
import type { Segment } from './plan.js';

export const LAMBDA_MAX_BATCH = 10_000;
const LAMBDA_MAX_WINDOW_MS = 300_000;

type Batching = Pick<Segment, 'batchSize' | 'batchTimeMs'>;

/**
 * The segment's batching, adjusted to what its target supports. Each change to what the config asked for adds a note.
 */
export function batchingOf(context: Context, draft: Draft, notes: Set<string>): Batching {
  const { config, options } = context;
  const own = parallelismOf(context, draft.steps);
  const note = (setting: 'batchSize' | 'batchTimeMs' | 'threads', text: string) => {
    const isFlag = setting === 'batchSize' && own?.batchSize === undefined && options.batchSize !== undefined;
    const at = isFlag ? '--batch-size' : (own?.[setting] === undefined ? config.parallelism : own)?.at;
    notes.add(`${at}: ${text}`);
  };
  const size = own?.batchSize ?? options.batchSize ?? config.parallelism?.batchSize ?? null;
  const timeMs = own?.batchTimeMs ?? config.parallelism?.batchTimeMs ?? 0;

  if (options.target === 'threads') {
    if (timeMs > 0) note('batchTimeMs', 'threads never wait to fill a batch, so batch_time becomes 0.');
    const isOwnUsed = draft.steps.includes(context.graph.sources[0]);
    if (own?.batchSize !== undefined && !isOwnUsed) {
      note('batchSize', "on threads every segment takes the first source's batches, so this batch_size is not used.");
    }
    return { batchSize: size, batchTimeMs: 0 };
  }

  const batchSize = size === null ? null : Math.min(size, LAMBDA_MAX_BATCH);
  const batchTimeMs = Math.min(Math.floor(timeMs / 1000) * 1000, LAMBDA_MAX_WINDOW_MS);
  if (batchSize !== size) note('batchSize', `Lambda's largest batch is ${batchSize} records, so ${size} becomes that.`);
  if (batchTimeMs !== timeMs) {
    const change = `batch_time ${timeMs / 1000} becomes ${batchTimeMs / 1000}`;
    note('batchTimeMs', `Lambda's batching window is whole seconds up to 300, so ${change}.`);
  }
  if ((own ?? config.parallelism)?.threads) {
    note('threads', 'on Lambda each of the threads is a lane with its own shard and invocations.');
  }
  return { batchSize, batchTimeMs };
}
