import { type Input, START_MS } from '../harness/cache.js';

export interface Event {
  ts: number;
  key: number;
  value: number;
}

function events(name: string, count: number, eventAt: (n: number) => Event): Input {
  function* generate(): Generator<Event> {
    for (let n = 0; ; n++) yield eventAt(n);
  }
  return { name: `events-${name}`, count: Math.round(count), generate };
}

/** One a millisecond, for each key in turn. */
export const steady = (count: number, keys: number): Input =>
  events(`steady-${keys}`, count, (n) => ({ ts: START_MS + n, key: n % keys, value: (n % 100) / 10 }));

/** One key, at the times 0, 2, 1, 4, 3 and so on. */
export const swapped = (count: number): Input =>
  events('swapped', count, (n) => ({
    ts: START_MS + (n % 2 ? n + 1 : Math.max(0, n - 1)),
    key: 0,
    value: (n % 100) / 10,
  }));

/** The value is 0 for the first twenty parts of twenty-one, and then 100. */
export const burst = (count: number): Input =>
  events('burst', count, (n) => ({ ts: START_MS + n, key: n, value: n < (count * 20) / 21 ? 0 : 100 }));
