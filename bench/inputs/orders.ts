import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Order {
  id: string;
  ts: number;
  customer: number;
  cents: number;
  currency: string;
  items: { sku: string; quantity: number }[];
  shipTo: { country: string; postcode: string };
}

export interface Payment {
  id: string;
  ts: number;
  order: string;
  cents: number;
  currency: string;
  method: string;
}

const MS_PER_ORDER = 50;
const PAID_SHARE = 0.9;
const idOf = (order: number) => `ord_${(1e9 + order).toString(36)}`;

/** Orders of about 200 bytes, in time order. Half an hour has 36,000. */
function* orders(): Generator<Order> {
  const random = new Random(12);
  const item = () => ({ sku: `SKU-${random.int(1000, 99_999)}`, quantity: random.int(1, 5) });
  for (let n = 0; ; n++) {
    yield {
      id: idOf(n),
      ts: START_MS + n * MS_PER_ORDER,
      customer: random.int(1, 200_000),
      cents: random.int(500, 30_000),
      currency: 'EUR',
      items: Array.from({ length: random.int(1, 3) }, item),
      shipTo: { country: random.pick(['DE', 'FR', 'NL', 'AT']), postcode: `${random.int(10_000, 99_999)}` },
    };
  }
}

/** Payments of about 120 bytes, in time order. Most come within minutes of their order, and a few after half an hour. */
function* payments(): Generator<Payment> {
  const random = new Random(13);
  const ordersPaidAt = new Map<number, number[]>();
  for (let n = 0; ; n++) {
    if (random.chance(PAID_SHARE)) {
      const at = n + 1 + Math.floor((40 * 60_000 * random.next() ** 8) / MS_PER_ORDER);
      ordersPaidAt.set(at, [...(ordersPaidAt.get(at) ?? []), n]);
    }
    for (const order of ordersPaidAt.get(n) ?? []) {
      yield {
        id: `pay_${random.int(1e8, 1e9).toString(36)}${order.toString(36)}`,
        ts: START_MS + n * MS_PER_ORDER,
        order: idOf(order),
        cents: random.int(500, 30_000),
        currency: 'EUR',
        method: random.pick(['card', 'card', 'transfer', 'wallet']),
      };
    }
    ordersPaidAt.delete(n);
  }
}

/** Two files, with `count` records between them. */
export function ordersAndPayments(count: number): Input[] {
  const ordered = Math.round(count / (1 + PAID_SHARE));
  return [
    { name: 'orders', count: ordered, generate: orders },
    { name: 'payments', count: Math.round(count) - ordered, generate: payments },
  ];
}
