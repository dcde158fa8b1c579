import type { ItemStore } from '../ports.js';
import { changeQueue, QUEUE_KEY, queueOf, type Rewind } from './request-queue.js';
import type { TableSnapshot } from './table-snapshot.js';

/** Keeps the queue's item small. Letters of older rewinds have long been dealt with. */
const MAX_REWINDS = 256;

/** Notes that the input behind some dead letters is being read again. To do so twice changes nothing. */
export function noteRewind(table: ItemStore, rewind: Rewind): Promise<void> {
  return changeQueue(table, (queue) => {
    const { rewinds = [] } = queue;
    if (rewinds.some(({ generation }) => generation === rewind.generation)) return undefined;
    return { ...queue, rewinds: [...rewinds, rewind].slice(-MAX_REWINDS) };
  });
}

/**
 * Tells whether a letter belongs to a stretch of the run that a rewind has undone. To replay it would count its record
 * twice. A rewind can itself be undone, by going back to a savepoint from before it.
 */
export function undoneBy(rewinds: readonly Rewind[] = []): (seq: number) => boolean {
  const standing: Rewind[] = [];
  for (const rewind of rewinds.toReversed()) {
    if (rewind.left.epoch < (standing.at(-1)?.reached.epoch ?? Infinity)) standing.push(rewind);
  }
  return (seq) => standing.some(({ reached, left }) => seq >= reached.nextLetter && seq < left.nextLetter);
}

/** The number of the next dead letter that `replay` would send, under total ordering. */
export const nextReplayOf = ({ items }: TableSnapshot): number => queueOf(items.get(QUEUE_KEY)).replayed?.next[''] ?? 0;
