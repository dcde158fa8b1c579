import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Entry {
  ts: number;
  uid: number;
  server: string;
  msg: string;
  bytes: number;
}

const USERS = 10_000;
const RECORDS_PER_MS = 10;
const ACTIONS = ['GET /api/v2/orders', 'GET /api/v2/search', 'POST /api/v2/cart', 'PUT /api/v2/profile'];
const AGENTS = ['Firefox/128.0', 'Chrome/131.0', 'Safari/18.1', 'curl/8.11.1'];

/** Log entries of about 135 bytes, in time order. The busiest user has 4.6% of them, the busiest hundred 22%. */
function* entries(): Generator<Entry> {
  const random = new Random(1);
  for (let i = 0; ; i++) {
    yield {
      ts: START_MS + Math.floor(i / RECORDS_PER_MS),
      uid: Math.floor(USERS * random.next() ** 3),
      server: `web-eu1-${random.int(10, 49)}`,
      msg: `${random.pick(ACTIONS)}/${random.int(0, 1e8)} HTTP/1.1 200 ${random.int(0, 900)}ms ${random.pick(AGENTS)}`,
      bytes: random.int(0, 20_000),
    };
  }
}

export function logs(count: number): Input<Entry> {
  return { name: 'logs', count: Math.round(count), generate: entries };
}
