// npx tsx examples/suspects/generate.ts [COUNT] [SEED] > logs.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';

const MESSAGES = ['GET /search', 'GET /account', 'GET /cart', 'POST /login', 'POST /checkout'];

/** A thousand entries a second from 5,000 users. Now and then one user sends a burst. */
export function* logs(count = 100_000, seed = 1) {
  const random = new Random(seed);
  const start = Date.UTC(2026, 0, 1);
  let burst = { uid: 0, left: 0 };
  for (let n = 0; n < count; n++) {
    if (n % 10_000 === 0) burst = { uid: random.int(1, 5000), left: random.int(80, 400) };
    const isBurst = random.chance(0.04) && burst.left-- > 0;
    yield {
      ts: start + n,
      uid: isBurst ? burst.uid : random.int(1, 5000),
      server: `web-${random.int(1, 12)}`,
      msg: isBurst ? 'POST /login' : random.pick(MESSAGES),
      bytes: random.int(200, 20_000),
    };
  }
}

printIfMain(import.meta.url, (...args) => logs(...args.map(Number)));
