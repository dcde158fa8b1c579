import { backoffMs, Waiting } from '../../base/waiting.js';
import { nextTurn, turnOf } from '../../engine/turns.js';
import type { Ports } from '../ports.js';
import { firstUndelivered, type Head, headOf } from './head.js';
import { finalLanes, type LaneRef, type Layout } from './layout.js';

const MAX_WAITS = 5;

/**
 * The epochs that one transaction may take. It stops before the lane's second turn, whose lines would need another
 * object.
 */
export function withinOneTurn<T extends { epoch: number }>({ stages }: Layout, laneRef: LaneRef, ready: T[]): T[] {
  const { routing, lanes } = stages[laneRef.stage];
  if (routing !== 'turns') return ready;
  const second = nextTurn(laneRef.lane, lanes, ready[0].epoch) + lanes;
  return ready.filter(({ epoch }) => turnOf(epoch) < second);
}

/** Returns once every earlier turn of a wide merge has been written, for sinks that must be written in order. */
export async function awaitTurn({ table, clock }: Ports, layout: Layout, laneRef: LaneRef, head: Head): Promise<void> {
  const { routing, lanes } = layout.stages[laneRef.stage];
  if (routing !== 'turns') return;
  const unwritten = ({ lane }: LaneRef, its: Head) => nextTurn(lane, lanes, firstUndelivered(its));
  const others = finalLanes(layout).filter((other) => other.key !== laneRef.key);
  for (let waits = 0; waits < MAX_WAITS; waits++) {
    const items = await table.read(others.map(({ key }) => key));
    if (others.every((other, at) => unwritten(other, headOf(items[at])) > unwritten(laneRef, head))) return;
    await clock.sleep(backoffMs(waits));
  }
  throw new Waiting('another lane of the merge has yet to write the lines before these.');
}
