// npx tsx examples/api-metrics/generate.ts [COUNT] [SEED] > requests.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';
import type { ApiRequest } from './api-metrics.js';

const ROUTES = ['items', 'carts', 'orders', 'users', 'reviews'].flatMap((name) => [
  `GET /${name}`,
  `GET /${name}/:id`,
  `POST /${name}`,
]);
const START = Date.parse('2026-03-28T00:00:00+01:00');
const END = Date.parse('2026-03-31T00:00:00+02:00');

/**
 * Requests over three days in Berlin, up to 30 seconds out of order. The clocks go forward on the second day. The first
 * routes are the busiest, and a few requests are far slower than the rest.
 */
export function* requests(count = 50_000, seed = 1): Generator<ApiRequest> {
  const random = new Random(seed);
  for (let n = 0; n < count; n++) {
    const time = START + Math.floor(((END - START - 30_000) * n) / count) + random.int(0, 30_000);
    const route = Math.floor(ROUTES.length * random.next() ** 2);
    yield {
      at: new Date(time).toISOString(),
      route: ROUTES[route],
      user: random.chance(0.8) ? { id: random.int(1, 5000) } : undefined,
      status: random.chance(0.02) ? 503 : random.pick([200, 200, 200, 304, 404]),
      ms: Math.round((100 + 30 * route) / Math.sqrt(1 - random.next())) / 10,
    };
  }
}

printIfMain(import.meta.url, (...args) => requests(...args.map(Number)));
