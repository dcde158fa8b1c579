import type { Attempt } from '../inputs/attempts.js';
import { flush, forEachRecord, write } from './io.js';

const LATENESS_MS = 2000;
const WITHIN_MS = 600_000;
const DECLINES = 3;
const SORT_EVERY = 2048;

/** The times of each card's recent declines. */
const declines = new Map<string, number[]>();
let held: Attempt[] = [];
let latest = -Infinity;
let nextSweep = -Infinity;

function take({ id, ts, card, cents, status }: Attempt): void {
  const times = declines.get(card);
  if (!times) {
    if (status === 'declined') declines.set(card, [ts]);
    return;
  }
  while (times[0] < ts - WITHIN_MS) times.shift();
  if (status === 'declined') times.push(ts);
  else if (times.length >= DECLINES) {
    write({ card, since: times[0], approved: id, cents });
    declines.delete(card);
  }
}

/** Sorting a block at a time is faster than a heap. The sort is stable, so ties stay in arrival order. */
function release(clock: number): void {
  held.sort((a, b) => a.ts - b.ts);
  let at = 0;
  while (at < held.length && held[at].ts <= clock) take(held[at++]);
  held = held.slice(at);
  if (clock < nextSweep) return;
  for (const [card, times] of declines) if ((times.at(-1) ?? -Infinity) < clock - WITHIN_MS) declines.delete(card);
  nextSweep = clock + WITHIN_MS;
}

let count = 0;
forEachRecord<Attempt>((attempt) => {
  held.push(attempt);
  latest = Math.max(latest, attempt.ts);
  if (++count % SORT_EVERY === 0) release(latest - LATENESS_MS);
});
release(Infinity);
flush();
