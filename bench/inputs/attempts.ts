import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Attempt {
  id: string;
  ts: number;
  card: string;
  merchant: string;
  cents: number;
  currency: string;
  channel: string;
  country: string;
  status: 'approved' | 'declined';
}

export const MERCHANTS = 5000;
const CARDS = 200_000;
const MS_PER_RECORD = 5;
const MAX_DELAY_MS = 2000;
const STOLEN_AT_ONCE = 50;

/** Card payments of about 170 bytes, up to two seconds out of order. A few cards at a time are mostly declined. */
function* events(): Generator<Attempt> {
  const random = new Random(11);
  const stolen = Array.from({ length: STOLEN_AT_ONCE }, () => random.int(1, CARDS));
  for (let n = 0; ; n++) {
    if (random.chance(0.003)) stolen[random.int(0, STOLEN_AT_ONCE - 1)] = random.int(1, CARDS);
    const isStolen = random.chance(0.02);
    yield {
      id: `txn_${random.int(1e8, 1e9).toString(36)}${n.toString(36)}`,
      ts: START_MS + n * MS_PER_RECORD + random.int(0, MAX_DELAY_MS),
      card: `card_${isStolen ? random.pick(stolen) : random.int(1, CARDS)}`,
      merchant: `shop_${Math.floor(MERCHANTS * random.next() ** 2)}`,
      cents: random.int(100, 30_000),
      currency: random.pick(['EUR', 'EUR', 'USD', 'GBP']),
      channel: random.pick(['online', 'contactless', 'chip']),
      country: random.pick(['DE', 'FR', 'GB', 'US', 'NL']),
      status: random.chance(isStolen ? 0.75 : 0.05) ? 'declined' : 'approved',
    };
  }
}

export function attempts(count: number): Input {
  return { name: 'attempts', count: Math.round(count), generate: events };
}
