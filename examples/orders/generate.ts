// npx tsx examples/orders/generate.ts orders|payments [COUNT] [SEED] > orders.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';
import type { Order, Payment } from './orders.js';

const MINUTE = 60_000;

/**
 * `count` orders and their payments, each up to 30 seconds out of order. Most orders are paid within minutes. Some are
 * declined first, paid around the deadline or never paid, and a few payments name no order.
 */
export function shop(count = 10_000, seed = 1) {
  const random = new Random(seed);
  const orders: [arrival: number, Order][] = [];
  const payments: [arrival: number, Payment][] = [];
  const pay = (time: number, id: string | null, status: Payment['status']) =>
    payments.push([time + random.int(0, 30_000), { at: new Date(time).toISOString(), order: { id }, status }]);

  for (let n = 1, now = Date.UTC(2026, 0, 1); n <= count; n++, now += random.int(0, 10) * 1000) {
    const id = `order-${n}`;
    const customer = { email: `customer${random.int(1, 2000)}@example.com` };
    const order = { at: new Date(now).toISOString(), id, customer, cents: random.int(500, 20_000) };
    orders.push([now + random.int(0, 30_000), order]);

    const minutes = random.chance(0.9) ? random.int(0, 5) : random.int(28, 32);
    if (random.chance(0.1)) pay(now + 5000, id, 'declined');
    if (random.chance(0.9)) pay(now + minutes * MINUTE, random.chance(0.01) ? null : id, 'captured');
  }
  return { orders: byArrival(orders), payments: byArrival(payments) };
}

const byArrival = <T>(sent: [number, T][]) => sent.sort(([a], [b]) => a - b).map(([, record]) => record);

printIfMain(import.meta.url, (side, ...args) => {
  if (side !== 'orders' && side !== 'payments') throw new Error('The first argument is orders or payments.');
  return shop(...args.map(Number))[side];
});
