import { UsageError } from '../base/errors.js';
import type { Blobs } from '../connectors/s3/blobs.js';
import { Savepoint } from '../engine/savepoint/reader.js';
import { listAutomatic } from '../functions/savepoints/automatic.js';
import { blobStorage } from '../functions/savepoints/storage.js';

/** The last automatic savepoint whose state is from no later than `toMs`. `bucket` is only for messages. */
export async function savepointBefore(blobs: Blobs, bucket: string, toMs: number): Promise<Savepoint> {
  const all = await listAutomatic(blobs);
  let oldestMs: number | undefined;
  // A folder's name is a little earlier than its state. So the oldest is always opened, to name a time that works.
  for (const { prefix } of all.filter(({ atMs }, index) => index === 0 || atMs <= toMs).reverse()) {
    const savepoint = await Savepoint.open(blobStorage(blobs, prefix, `s3://${bucket}/${prefix}`));
    if (savepoint.manifest.takenAtMs <= toMs) return savepoint;
    oldestMs = savepoint.manifest.takenAtMs;
  }
  const advice =
    oldestMs === undefined
      ? 'None has been taken yet. To have them taken, set "savepoints: { every: 1h, keep: 24 }" under "pipeline" in the config, and deploy.'
      : `The oldest is from ${new Date(oldestMs).toJSON()}.`;
  throw new UsageError(
    `there is no automatic savepoint from before ${new Date(toMs).toJSON()}. ${advice} Nothing has been changed.`,
  );
}
