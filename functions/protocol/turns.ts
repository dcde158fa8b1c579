import { nextTurn, turnOf } from '../../engine/turns.js';
import type { Ports } from '../ports.js';
import { firstUndelivered, type Head, headOf } from './head.js';
import { finalPlaces, type Layout, type Place } from './layout.js';
import { backoffMs } from './put.js';
import { Waiting } from './waiting.js';

const MAX_WAITS = 5;

/** The epochs that one step may take. It stops before a second turn, whose lines would need another object. */
export function withinOneTurn<T extends { epoch: number }>({ stages }: Layout, place: Place, ready: T[]): T[] {
  const { routing, lanes } = stages[place.stage];
  if (routing !== 'turns') return ready;
  const second = nextTurn(place.lane, lanes, ready[0].epoch) + lanes;
  return ready.filter(({ epoch }) => turnOf(epoch) < second);
}

/** Returns once every earlier turn has been written. A file needs that; objects, being named in order, do not. */
export async function awaitTurn({ table, clock }: Ports, layout: Layout, place: Place, head: Head): Promise<void> {
  const { routing, lanes } = layout.stages[place.stage];
  if (routing !== 'turns') return;
  const unwritten = ({ lane }: Place, its: Head) => nextTurn(lane, lanes, firstUndelivered(its));
  const others = finalPlaces(layout).filter((other) => other.key !== place.key);
  for (let waits = 0; waits < MAX_WAITS; waits++) {
    const items = await table.read(others.map(({ key }) => key));
    if (others.every((other, at) => unwritten(other, headOf(items[at])) > unwritten(place, head))) return;
    await clock.sleep(backoffMs(waits));
  }
  throw new Waiting('another lane of the merge has yet to write the lines before these.');
}
