// npx tsx examples/bargains/generate.ts trades|quotes [COUNT] [SEED] > trades.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';

const SYMBOLS = ['AAA', 'BBB', 'CCC', 'DDD', 'EEE', 'FFF', 'GGG', 'HHH'];

/** `count` events of one market, in time order. Each price is a random walk. */
export function market(count = 20_000, seed = 1) {
  const random = new Random(seed);
  const prices = SYMBOLS.map(() => random.int(5000, 20_000));
  const trades = [];
  const quotes = [];
  for (let n = 0, ts = Date.UTC(2026, 0, 1); n < count; n++, ts += random.int(0, 100)) {
    const stock = random.int(0, SYMBOLS.length - 1);
    prices[stock] += random.int(-2, 2);
    const [symbol, cents, shares] = [SYMBOLS[stock], prices[stock], random.int(1, 10) * 100];
    if (random.chance(0.4)) trades.push({ ts, symbol, cents, shares });
    else quotes.push({ ts, symbol, askCents: cents + random.int(1, 10), askShares: shares });
  }
  return { trades, quotes };
}

printIfMain(import.meta.url, (side, ...args) => {
  if (side !== 'trades' && side !== 'quotes') throw new Error('The first argument is trades or quotes.');
  return market(...args.map(Number))[side];
});
