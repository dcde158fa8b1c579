import { RunError } from '../base/errors.js';
import type { Blobs } from '../connectors/s3/blobs.js';

const BLOB = 'replay/progress.json';
const FORMAT = 1;

/** The next letter's number, by lane; '' is the only lane under total ordering. */
export type NextNumbers = Record<string, number>;

/**
 * How far replays have come. Letters that would repeat an effect are tracked apart, so that allowing them later does
 * not send the others a second time.
 */
export interface Progress {
  next: NextNumbers;
  nextRepeating: NextNumbers;
}

export async function readProgress(blobs: Blobs): Promise<Progress> {
  const bytes = await blobs.get(BLOB);
  if (!bytes) return { next: {}, nextRepeating: {} };
  const { format, ...progress } = JSON.parse(Buffer.from(bytes).toString());
  if (format === FORMAT) return progress;
  throw new RunError(`${BLOB} has format ${format}, from a newer Shardline. Replay with that version.`);
}

export function writeProgress(blobs: Blobs, progress: Progress): Promise<void> {
  return blobs.put(BLOB, Buffer.from(JSON.stringify({ format: FORMAT, ...progress })));
}
