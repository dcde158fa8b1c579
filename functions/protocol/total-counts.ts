import { pack, unpack } from '../../base/container.js';
import { Waiting } from '../../base/waiting.js';
import { addCounts, type Metrics, noCounts } from '../../pipeline/counts.js';
import type { ItemStore } from '../ports.js';
import type { TableSnapshot } from './table-snapshot.js';

/** The item that holds what the plans before this one had counted. A head counts only under its own plan. */
const earlierKey = (plan: string) => `counts:${plan}`;

/** What every step has counted, under this plan and those before it. */
export function totalCounts({ control, layout, items, splits, fixed }: TableSnapshot): Metrics {
  const total = Object.fromEntries(layout.plan.steps.map(({ name }) => [name, noCounts()]));
  const earlier = items.get(earlierKey(control.plan));
  if (earlier) addCounts(total, unpack<Metrics>('counts', earlier.data));
  for (const { head } of [...splits.filter(({ laneRef }) => laneRef.usesSequencer), ...fixed])
    addCounts(total, head.counts);
  return total;
}

/** Hands the counts of a drained plan on to the next. */
export async function passCountsOn(table: ItemStore, drained: TableSnapshot, plan: string): Promise<void> {
  const version = drained.items.get(earlierKey(plan))?.version ?? 0;
  if (!(await table.write(earlierKey(plan), version, version + 1, pack('counts', totalCounts(drained))))) {
    throw new Waiting('the counts changed meanwhile.');
  }
}
