import type { Item, Table } from '../ports.js';
import { CONTROL_KEY, type Control, readControl } from './control.js';
import { emptyHead, type Head, headOf, type ShardProgress } from './head.js';
import type { Place } from './layout.js';
import { Waiting } from './waiting.js';

export const drawPrefix = (control: Control): string => `${control.since.generation}:`;
export const drawName = (control: Control, place: Place): string => drawPrefix(control) + place.name;

/** A split lane's head. One that is left from an earlier plan of the same id counts for nothing. */
export function splitHeadOf(item: Item | undefined, control: Control): Head {
  const head = headOf(item);
  return head.born < control.since.generation ? emptyHead(head.version, control.since.generation) : head;
}

/** The epoch of the head's outbox, if `control` shows that it has drawn one. */
export function drawnEpoch(control: Control, place: Place, head: Head): number | undefined {
  const draw = control.draws[drawName(control, place)];
  return draw?.version === head.version ? draw.counter + control.epochOffset : undefined;
}

export const lastDrawnBy = (control: Control, place: Place, head: Head): number =>
  drawnEpoch(control, place, head) ?? head.after;

export const awaitsDraw = (control: Control, place: Place, head: Head): boolean =>
  place.draws && head.outbox !== null && drawnEpoch(control, place, head) === undefined;

/** How far the lane's shards are in the sequenced input, which a commit joins only once it has its epoch. */
export const sequencedShards = (control: Control, place: Place, head: Head): ShardProgress[] =>
  awaitsDraw(control, place, head) ? head.shardsBefore : head.shards;

export const upgradeUnderWay = (): Waiting =>
  new Waiting('an upgrade has stopped the input. If "shardline upgrade" was interrupted, run it again.');

/** Gives the head's outbox the next epoch, or the one that an earlier attempt drew for it. */
export async function drawEpoch(table: Table, control: Control, place: Place, head: Head): Promise<number> {
  const known = drawnEpoch(control, place, head);
  if (known !== undefined) return known;
  if (control.upgradingTo !== null) throw upgradeUnderWay();
  const counter = await table.draw(CONTROL_KEY, control.version, drawName(control, place), head.version);
  if (counter !== null) return counter + control.epochOffset;
  const latest = await readControl(table);
  const epoch = latest?.since.generation === control.since.generation ? drawnEpoch(latest, place, head) : undefined;
  if (epoch === undefined) throw new Waiting('a later step, or an upgrade, reached the sequencer first.');
  return epoch;
}
