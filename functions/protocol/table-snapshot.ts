import { unpack } from '../../base/container.js';
import type { Item, ItemStore } from '../ports.js';
import { type Control, lastAllocated, layoutKey, readControl } from './control.js';
import { type Head, headOf, lastDone } from './head.js';
import { finalLanes, fixedLanes, type LaneRef, type Layout, splitLanesAmong } from './layout.js';
import { splitHeadOf } from './sequencer.js';

export interface LaneSnapshot {
  laneRef: LaneRef;
  head: Head;
}

/** The whole table. The sequencer is read first, so no head is older than what it says. */
export interface TableSnapshot {
  control: Control;
  layout: Layout;
  items: Map<string, Item>;
  /** Lanes that read input shards, and those that the plan names. A collapsed plan's one lane is in both. */
  splits: LaneSnapshot[];
  fixed: LaneSnapshot[];
  /** The last epoch begun, and the last that every final lane has delivered. */
  epoch: number;
  done: number;
}

/** Undefined when nothing has run yet. */
export async function readTableSnapshot(table: ItemStore): Promise<TableSnapshot | undefined> {
  const control = await readControl(table);
  if (!control) return undefined;
  const items = await table.scan();
  const layout = unpack<Layout>('layout', (items.get(layoutKey(control.plan)) as Item).data);
  const fixed = fixedLanes(layout).map((laneRef) => ({ laneRef, head: headOf(items.get(laneRef.key)) }));
  const splits = splitLanesAmong(layout, items.keys()).map((laneRef) => ({
    laneRef,
    head: splitHeadOf(items.get(laneRef.key), control),
  }));
  const epoch = layout.plan.collapsed ? fixed[0].head.next - 1 : lastAllocated(control);
  const done = Math.min(
    epoch,
    ...finalLanes(layout).map((laneRef) => lastDone(laneRef, headOf(items.get(laneRef.key)))),
  );
  return { control, layout, items, splits, fixed, epoch, done };
}

/** Every epoch that has begun has been run and delivered by every lane that the plan names. */
export const isDrained = ({ fixed, epoch }: TableSnapshot): boolean =>
  fixed.every(({ laneRef, head }) => lastDone(laneRef, head) >= epoch);
