// Finds misspelt product names in messages. Heavy and stateless, so every core takes whole batches in turn.
import { Pipeline } from 'shardline';

interface Message {
  id: number;
  text: string;
}

export const PRODUCTS = ['thermostat', 'doorbell', 'dishwasher', 'humidifier', 'projector', 'headphones', 'keyboard'];

/** The fewest insertions, deletions and substitutions that turn `a` into `b`. */
function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++)
      row.push(Math.min(row[j] + 1, above[j + 1] + 1, above[j] + Number(a[i] !== b[j])));
    above = row;
  }
  return above[b.length];
}

const pipeline = new Pipeline('text');

pipeline
  .source<Message>('messages')
  .flatMap('words', ({ id, text }) => (text.toLowerCase().match(/\p{L}+/gu) ?? []).map((word) => ({ id, word })))
  .flatMap('near-misses', ({ id, word }) =>
    PRODUCTS.map((product) => ({ id, word, product, edits: editDistance(word, product) })).filter(
      ({ edits }) => edits === 1 || edits === 2,
    ),
  )
  .sink('misspellings');

export default pipeline;
