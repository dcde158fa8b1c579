import { Random } from '../../examples/random.js';
import type { Input } from '../harness/cache.js';
import { MERCHANTS } from './attempts.js';

export interface Merchant {
  id: string;
  name: string;
  category: string;
  country: string;
}

const CATEGORIES = ['groceries', 'fuel', 'travel', 'restaurants', 'clothes', 'electronics', 'jewellery', 'gambling'];

function* rows(): Generator<Merchant> {
  const random = new Random(14);
  for (let n = 0; ; n++) {
    const country = random.pick(['DE', 'FR', 'GB', 'US', 'NL']);
    yield {
      id: `shop_${n}`,
      name: `Shop ${random.int(1e6, 1e7).toString(36)}`,
      category: random.pick(CATEGORIES),
      country,
    };
  }
}

/** The merchants of `attempts`, but for one in a hundred. */
export const merchants: Input = { name: 'merchants', count: 0.99 * MERCHANTS, generate: rows };
