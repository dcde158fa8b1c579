import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Visit {
  id: string;
  time: string;
  type: string;
  user: { id: number; name: string; plan?: string };
  geo: { country: string; city: string };
  request: { path: string; status: number; bytes: number; referrer?: string };
  tags: string[];
  items?: { sku: string; quantity: number; price: number }[];
  note?: string | null;
}

const USERS = 10_000;
const RECORDS_PER_MS = 10;
const TYPES = ['page_view', 'page_view', 'search', 'add_to_cart', 'checkout'];
const NAMES = [
  'Ann Lee',
  'Omar Haddad',
  'Priya Nair',
  'Tom Becker',
  'Lucy Grant',
  'Sam Okafor',
  'Eva Novak',
  'Zoë Müller',
];
const PLACES = [
  ['US', 'Chicago'],
  ['US', 'San Francisco'],
  ['GB', 'Manchester'],
  ['DE', 'Berlin'],
  ['IN', 'Bengaluru'],
  ['AU', 'Melbourne'],
  ['CA', 'Toronto'],
  ['FR', 'Lyon'],
  ['BR', 'São Paulo'],
  ['JP', '東京'],
];
const TAGS = ['mobile', 'desktop', 'returning', 'campaign-spring', 'beta', 'newsletter'];
const NOTES = [null, 'leave at the door', 'ring twice\nthen wait', 'a "gift", so no invoice', 'merci 🙂'];

/** Events of about 350 bytes, in time order. They differ in their fields, and about a third hold text that is not ASCII. */
function* events(): Generator<Visit> {
  const random = new Random(3);
  const sometimes = <T>(share: number, value: () => T) => (random.next() < share ? value() : undefined);
  const several = <T>(least: number, most: number, value: () => T) =>
    Array.from({ length: random.int(least, most) }, value);
  const item = () => ({
    sku: `SKU-${random.int(1000, 99_999)}`,
    quantity: random.int(1, 5),
    price: random.int(99, 19_999) / 100,
  });
  for (let i = 0; ; i++) {
    const user = Math.floor(USERS * random.next() ** 3);
    const [country, city] = random.pick(PLACES);
    yield {
      id: `evt_${random.int(1e8, 1e9).toString(36)}${i.toString(36)}`,
      time: new Date(START_MS + Math.floor(i / RECORDS_PER_MS)).toISOString(),
      type: random.pick(TYPES),
      user: { id: user, name: NAMES[user % NAMES.length], plan: sometimes(0.5, () => random.pick(['free', 'pro'])) },
      geo: { country, city },
      request: {
        path: `/shop/products/${random.int(0, 1e6)}`,
        status: random.pick([200, 200, 200, 304, 404]),
        bytes: random.int(0, 20_000),
        referrer: sometimes(0.4, () => `https://example.com/search?q=${random.int(0, 1e6)}`),
      },
      tags: several(0, 4, () => random.pick(TAGS)),
      items: sometimes(0.45, () => several(1, 3, item)),
      note: sometimes(0.2, () => random.pick(NOTES)),
    };
  }
}

export function visits(count: number): Input {
  return { name: 'visits', count: Math.round(count), generate: events };
}
