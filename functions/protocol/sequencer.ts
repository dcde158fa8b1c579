import { Waiting } from '../../base/waiting.js';
import type { Item, ItemStore } from '../ports.js';
import { CONTROL_KEY, type Control, readControl } from './control.js';
import { emptyHead, type Head, headOf, type ShardProgress } from './head.js';
import type { LaneRef } from './layout.js';

export const allocationPrefix = (control: Control): string => `${control.since.generation}:`;
export const allocationName = (control: Control, laneRef: LaneRef): string => allocationPrefix(control) + laneRef.name;

/** A split lane's head. One that is left over from an earlier plan with the same id is treated as empty. */
export function splitHeadOf(item: Item | undefined, control: Control): Head {
  const head = headOf(item);
  return head.born < control.since.generation ? emptyHead(head.version, control.since.generation) : head;
}

/** The epoch of the head's outbox, if `control` shows that one has been allocated. */
export function allocatedEpoch(control: Control, laneRef: LaneRef, head: Head): number | undefined {
  const allocation = control.allocations[allocationName(control, laneRef)];
  return allocation?.version === head.version ? allocation.counter + control.epochOffset : undefined;
}

export const lastAllocatedTo = (control: Control, laneRef: LaneRef, head: Head): number =>
  allocatedEpoch(control, laneRef, head) ?? head.after;

export const awaitsEpoch = (control: Control, laneRef: LaneRef, head: Head): boolean =>
  laneRef.usesSequencer && head.outbox !== null && allocatedEpoch(control, laneRef, head) === undefined;

/** How far the lane's shards have been sequenced. A commit counts only once it has been given an epoch. */
export const sequencedShards = (control: Control, laneRef: LaneRef, head: Head): ShardProgress[] =>
  awaitsEpoch(control, laneRef, head) ? head.shardsBefore : head.shards;

export const upgradeUnderWay = (): Waiting =>
  new Waiting('an upgrade or a restore has stopped the input. If its command was interrupted, run it again.');

/** Allocates the next epoch to the head's outbox, or returns the one that an earlier attempt allocated. */
export async function allocateEpoch(table: ItemStore, control: Control, laneRef: LaneRef, head: Head): Promise<number> {
  const known = allocatedEpoch(control, laneRef, head);
  if (known !== undefined) return known;
  if (control.upgradingTo !== null) throw upgradeUnderWay();
  const counter = await table.allocateEpoch(
    CONTROL_KEY,
    control.version,
    allocationName(control, laneRef),
    head.version,
  );
  if (counter !== null) return counter + control.epochOffset;
  const latest = await readControl(table);
  const epoch =
    latest?.since.generation === control.since.generation ? allocatedEpoch(latest, laneRef, head) : undefined;
  if (epoch === undefined) throw new Waiting('a later commit, or an upgrade, reached the sequencer first.');
  return epoch;
}
