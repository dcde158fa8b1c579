import { RunError } from '../base/errors.js';
import { type ReplayProgress, readQueue } from '../functions/protocol/request-queue.js';
import type { Store } from './requester.js';

/** Where replays were noted before there was a request queue. */
const BLOB = 'replay/progress.json';
const FORMAT = 1;

/** How far replays have come, and whether the queue says so. */
export async function readProgress({ table, blobs }: Store): Promise<{ progress: ReplayProgress; isQueued: boolean }> {
  const bytes = await blobs.get(BLOB);
  const { format = FORMAT, next = {}, nextRepeating = {} } = bytes ? JSON.parse(Buffer.from(bytes).toString()) : {};
  if (format !== FORMAT) {
    throw new RunError(`${BLOB} has format ${format}, from a newer Shardline. Replay with that version.`);
  }
  const { replayed } = await readQueue(table);
  return { progress: replayed ?? { next, nextRepeating }, isQueued: replayed !== undefined };
}
