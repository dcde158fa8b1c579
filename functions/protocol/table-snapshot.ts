import type { Item, Table } from '../ports.js';
import { unpack } from './container.js';
import { type Control, lastDrawn, layoutKey, readControl } from './control.js';
import { type Head, headOf, lastDone } from './head.js';
import { finalPlaces, fixedPlaces, type Layout, type Place, splitPlacesAmong } from './layout.js';
import { splitHeadOf } from './sequencer.js';

export interface LaneSnapshot {
  place: Place;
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
export async function readTableSnapshot(table: Table): Promise<TableSnapshot | undefined> {
  const control = await readControl(table);
  if (!control) return undefined;
  const items = await table.scan();
  const layout = unpack<Layout>('layout', (items.get(layoutKey(control.plan)) as Item).data);
  const fixed = fixedPlaces(layout).map((place) => ({ place, head: headOf(items.get(place.key)) }));
  const splits = splitPlacesAmong(layout, items.keys()).map((place) => ({
    place,
    head: splitHeadOf(items.get(place.key), control),
  }));
  const epoch = layout.plan.collapsed ? fixed[0].head.next - 1 : lastDrawn(control);
  const done = Math.min(epoch, ...finalPlaces(layout).map((place) => lastDone(place, headOf(items.get(place.key)))));
  return { control, layout, items, splits, fixed, epoch, done };
}

/** Every epoch that has begun has been run and delivered by every lane that the plan names. */
export const isDrained = ({ fixed, epoch }: TableSnapshot): boolean =>
  fixed.every(({ place, head }) => lastDone(place, head) >= epoch);
