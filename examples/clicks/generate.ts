// npx tsx examples/clicks/generate.ts [COUNT] [SEED] > clicks.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';

const PAGES = ['/', '/', '/search', '/search', '/item/1', '/item/2', '/item/3', '/cart', '/paid'];

/** Clicks of about 30 users at a time, up to 30 seconds out of order. One in fifty is sent twice. */
export function* clicks(count = 10_000, seed = 1) {
  const random = new Random(seed);
  const online = Array.from({ length: 30 }, (_, n) => n);
  for (let id = 1, now = Date.UTC(2026, 0, 1); id <= count; id++, now += random.int(0, 6000)) {
    if (random.chance(0.1)) online[random.int(0, online.length - 1)] = random.int(0, 299);
    const at = new Date(now + random.int(0, 30_000)).toISOString();
    const click = { id, at, user: `user${random.pick(online)}`, page: random.pick(PAGES) };
    yield click;
    if (random.chance(0.02)) yield click;
  }
}

printIfMain(import.meta.url, (...args) => clicks(...args.map(Number)));
