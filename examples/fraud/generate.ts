// npx tsx examples/fraud/generate.ts payments|merchants|rules [COUNT] [SEED] > payments.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';
import type { Merchant, Payment, Rule } from './fraud.js';

const CATEGORIES = ['groceries', 'fuel', 'travel', 'jewellery', 'gambling'];
const MERCHANTS = 200;

/**
 * About `count` payments, each up to 10 seconds out of order, with a day's merchants and a history of rules. A few cards
 * are used in bursts or tried until they work, and a few merchants are too new to be listed.
 */
export function cards(count = 20_000, seed = 1) {
  const random = new Random(seed);
  const sent: [arrival: number, Payment][] = [];
  for (let now = Date.UTC(2026, 0, 1); sent.length < count; now += random.int(0, 400)) {
    const card = { id: `card-${random.int(1, 5000)}` };
    const isBurst = random.chance(0.005);
    const declines = random.chance(0.03) ? random.int(1, 4) : 0;
    for (let n = 0, time = now; n <= (isBurst ? 7 : declines); n++, time += random.int(1000, 6000)) {
      const payment: Payment = {
        at: new Date(time).toISOString(),
        id: `payment-${sent.length + 1}`,
        card,
        merchant: `merchant-${random.int(1, MERCHANTS + 5)}`,
        cents: Math.round(100 + 200_000 * random.next() ** 8),
        status: n < declines ? 'declined' : 'approved',
      };
      sent.push([time + random.int(0, 10_000), payment]);
    }
  }

  const merchants = Array.from(
    { length: MERCHANTS },
    (_, n): Merchant => ({ id: `merchant-${n + 1}`, category: random.pick(CATEGORIES) }),
  );
  const rules: Rule[] = [
    { id: 'large-bet', category: 'gambling', overCents: 50_000 },
    { id: 'full-tank', category: 'fuel', overCents: 20_000 },
    { id: 'new-merchant', category: 'unknown', overCents: 50_000 },
    { id: 'large-bet', category: 'gambling', overCents: 150_000 },
    { id: 'full-tank', category: 'fuel', overCents: 20_000, isRetired: true },
  ];
  return { payments: sent.sort(([a], [b]) => a - b).map(([, payment]) => payment), merchants, rules };
}

printIfMain(import.meta.url, (input, ...args) => {
  if (input !== 'payments' && input !== 'merchants' && input !== 'rules') {
    throw new Error('The first argument is payments, merchants or rules.');
  }
  return cards(...args.map(Number))[input];
});
