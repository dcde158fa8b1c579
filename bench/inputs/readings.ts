import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Reading {
  ts: number;
  key: number;
  value: number;
}

export const PASS_MS = 100_000;
const RECORDS_PER_TIME = 10;

/**
 * Visits every key once a pass, in shuffled order. A pass takes the same event time however many keys there are, so a
 * pipeline does the same work per record (rows, timers, clock moves) and only how much it holds differs.
 */
function* passes(keys: number): Generator<Reading> {
  const random = new Random(2);
  const order = new Int32Array(keys);
  for (let key = 0; key < keys; key++) {
    const place = random.int(0, key);
    order[key] = order[place];
    order[place] = key;
  }
  for (let i = 0; ; i++) {
    const ts = START_MS + Math.floor(((i - (i % RECORDS_PER_TIME)) * PASS_MS) / keys);
    yield { ts, key: order[i % keys] as number, value: random.int(0, 1000) };
  }
}

export function readings(count: number, keys: number): Input {
  return { name: `readings-${keys}`, count: Math.round(count), generate: () => passes(keys) };
}
