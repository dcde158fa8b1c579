import { mapConcurrently } from '../../base/concurrent.js';
import type { SourcePlan } from '../../planner/plan.js';
import type { Control } from './control.js';
import { OBJECT } from './layout.js';
import { erasureBarrier } from './reread.js';
import type { Runtime } from './runtime.js';
import { readProgress } from './shards.js';

/**
 * A table that a stream's shard must wait for before its first epoch, if there is one. `arrivalMs` is when the shard's
 * first waiting record arrived.
 */
export async function tableBehind(
  runtime: Runtime,
  control: Control,
  arrivalMs: number,
): Promise<SourcePlan | undefined> {
  // A table that keeps changing may never be read to its end, so it is enough to be past this time.
  const dueMs = Math.max(arrivalMs, control.since.atMs);
  for (const table of runtime.layout.plan.sources.filter((source) => source.table)) {
    if (!(await hasCaughtUp(runtime, control, table, dueMs))) return table;
  }
  return undefined;
}

async function hasCaughtUp(runtime: Runtime, control: Control, { name, object }: SourcePlan, dueMs: number) {
  if (object) {
    const [progress] = await readProgress(runtime, control, name, [{ id: OBJECT }]);
    return progress?.object?.isLoaded ?? false;
  }
  const partitions = runtime.ports.source(name);
  const shards = await partitions.listShards();
  const progress = await readProgress(runtime, control, name, shards);
  const ends = await mapConcurrently([...shards.entries()], async ([index, { id }]) => {
    const read = progress[index];
    // The table cannot go on until the streams have reached the same erasure.
    if (BigInt(read?.sequence ?? -1) >= (erasureBarrier(control, name, id) ?? Infinity)) return true;
    return (read && read.readAtMs - read.lagMs > dueMs) || partitions.isReadToEnd(id, read?.sequence ?? null);
  });
  return !ends.includes(false);
}
