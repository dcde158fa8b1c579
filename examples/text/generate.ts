// npx tsx examples/text/generate.ts [COUNT] [SEED] > messages.jsonl
import { printIfMain } from '../print.js';
import { Random } from '../random.js';
import { PRODUCTS } from './text.js';

const WORDS = 'My new old The stopped working after an update and would not connect to anything, Café really'.split(
  ' ',
);

/** Messages of 10 to 40 words. One word in twenty is a product's name, with up to three slips. */
export function* messages(count = 20_000, seed = 1) {
  const random = new Random(seed);
  const product = () => {
    const letters = [...random.pick(PRODUCTS)];
    for (let slips = random.int(0, 3); slips > 0; slips--) {
      letters.splice(random.int(0, letters.length - 1), random.int(0, 1), random.pick(['', 'a', 'e', 'r', 't']));
    }
    return letters.join('');
  };
  for (let id = 1; id <= count; id++) {
    const words = Array.from({ length: random.int(10, 40) }, () =>
      random.chance(0.05) ? product() : random.pick(WORDS),
    );
    yield { id, text: words.join(' ') };
  }
}

printIfMain(import.meta.url, (...args) => messages(...args.map(Number)));
