// npx tsx examples/follow-ups/generate.ts [COUNT] [SEED] > posts.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';

export const COMPLAINTS = ['Checkout is broken again', 'I want a refund', 'Why is search so slow?'];
export const PRAISE = ['Thanks, that worked', 'Looks fixed now'];
const CHATTER = ['Good morning', 'Slowly getting there', 'Has anyone tried the new app?', 'Lunch time'];

/** About a post a second from 200 authors, in time order. */
export function* posts(count = 10_000, seed = 1) {
  const random = new Random(seed);
  for (let n = 0, ts = Date.UTC(2026, 0, 1); n < count; n++, ts += random.int(1, 2000)) {
    const texts = random.pick([COMPLAINTS, PRAISE, PRAISE, CHATTER, CHATTER, CHATTER]);
    yield { ts, author: `user${random.int(1, 200)}`, text: random.pick(texts) };
  }
}

printIfMain(import.meta.url, (...args) => posts(...args.map(Number)));
