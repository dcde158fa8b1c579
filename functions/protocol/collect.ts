import { hasExpired } from '../../pipeline/clock.js';
import type { Ports } from '../ports.js';
import { type BlobOwner, LANE_BLOBS, ownerOf } from './blobs.js';
import { mapConcurrently } from './concurrent.js';
import { CONTROL_KEY } from './control.js';
import { blobsOf, headOf } from './head.js';
import { triesKey } from './isolation.js';
import { drawName, drawPrefix, lastDrawnBy } from './sequencer.js';
import { readTableSnapshot, type TableSnapshot } from './table-snapshot.js';

/** Removes what nothing needs any more, and returns the survey that it went by. */
export async function collect(ports: Ports): Promise<TableSnapshot | undefined> {
  // Listed before the heads are read: a blob that a later commit adds is then not even a candidate.
  const names = await ports.blobs.list(LANE_BLOBS);
  const survey = await readTableSnapshot(ports.table);
  if (!survey || survey.control.upgradingTo !== null) return survey;
  const byLane = new Map<string, (BlobOwner & { name: string })[]>();
  for (const name of names) {
    const owner = ownerOf(name);
    if (owner && !byLane.has(owner.key)) byLane.set(owner.key, []);
    if (owner) byLane.get(owner.key)?.push({ ...owner, name });
  }
  const expired = await expiredLanes(ports, survey);
  const isGone = (key: string) =>
    !key.startsWith(`${survey.control.plan}/`) || expired.some(({ place }) => place.key === key);
  const garbage = [...byLane].flatMap(([key, blobs]) => (isGone(key) ? blobs : unneeded(survey, key, blobs)));
  if (garbage.length > 0) await ports.blobs.remove(garbage.map(({ name }) => name));

  const { control, items } = survey;
  const oldDraws = Object.keys(control.draws).filter((lane) => !lane.startsWith(drawPrefix(control)));
  await mapConcurrently(oldDraws, (lane) => ports.table.forgetDraw(CONTROL_KEY, lane));
  // The head goes last, so that an interrupted collection finds the lane again.
  await mapConcurrently(expired, async ({ place, head }) => {
    const tries = items.get(triesKey(place.key));
    if (tries) await ports.table.remove(triesKey(place.key), tries.version);
    await ports.table.forgetDraw(CONTROL_KEY, drawName(control, place));
    await ports.table.remove(place.key, head.version);
  });
  return survey;
}

/**
 * A blob is needed while its head points into it, or a frame in flight does. Each commit names the last epoch
 * published before it; once that epoch is done, so are the frames of all the lane's earlier commits.
 */
function unneeded<T extends BlobOwner & { name: string }>(
  { items, done }: TableSnapshot,
  key: string,
  blobs: T[],
): T[] {
  const head = headOf(items.get(key));
  const needed = new Set(blobsOf(head));
  const passed = [head, ...blobs].reduce(
    (most, { version, after }) => (after <= done ? Math.max(most, version) : most),
    0,
  );
  return blobs.filter(({ name, version }) => version < Math.min(passed, head.version) && !needed.has(name));
}

/** Split lanes whose shards have left the stream. Until then a replay could bring their records back. */
async function expiredLanes({ log }: Ports, { control, layout, splits, done }: TableSnapshot) {
  const sources = layout.plan.sources.map(({ name }) => name);
  const finished = splits.filter(
    ({ place, head }) => place.draws && head.shards.length > 0 && lastDrawnBy(control, place, head) <= done,
  );
  // A stream with only one lane is not worth listing.
  const read = sources.filter((name) => finished.filter(({ head }) => head.shards[0].source === name).length > 1);
  const listings = await mapConcurrently(read, async (name) => (await log.listShards(name)).map(({ id }) => id));
  return finished.filter(({ head }) => {
    const [{ source, shard }] = head.shards;
    return hasExpired(shard, listings[read.indexOf(source)] ?? []);
  });
}
