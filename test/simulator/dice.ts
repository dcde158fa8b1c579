import { createHash } from 'node:crypto';
import { Pipeline, tumbling } from 'shardline';

export interface Throw {
  id: number;
  t: number;
  a: number;
  /** Makes the record, and the state, this much bigger. */
  padding: number;
}

/** Text that deflate cannot shrink by much. */
export const noise = (seed: unknown, length: number): string =>
  createHash('shake256', { outputLength: length }).update(String(seed)).digest('base64').slice(0, length);

/**
 * A pipeline that is not deterministic: `roll` may answer differently each time. Its answers pick lanes, change
 * state and show in the output, so an attempt that leaks into another makes the output contradict itself.
 * `each` is called first in the step `by-a`.
 */
export function dicePipeline(roll: (id: number, die: 'b' | 'amount') => number, each: (id: number) => void): Pipeline {
  const pipeline = new Pipeline('dice');
  const rolled = pipeline
    .source<Throw>('throws', { eventTime: 't', lateness: '1s' })
    .map('pick', (it) => ({ ...it, b: roll(it.id, 'b'), text: noise(it.id, it.padding) }), { forwards: ['a'] })
    .scan('by-a', {
      partitionBy: 'a',
      init: () => ({ sum: 0, text: '' }),
      step: (state, it) => {
        each(it.id);
        const amount = roll(it.id, 'amount');
        const sum = state.sum + amount;
        return [
          { sum, text: it.text },
          { id: it.id, a: it.a, b: it.b, amount, sum, before: state.text.length },
        ];
      },
    })
    .scan('by-b', {
      partitionBy: 'b',
      init: () => 0,
      step: (total, it) => [total + it.sum, { ...it, total: total + it.sum }],
    });
  rolled.sink('rolls');
  rolled.sink('latest');
  rolled
    .aggregate('windows', { partitionBy: 'a', window: tumbling('2s'), fields: (a) => ({ total: a.sum('total') }) })
    .sink('totals');
  return pipeline;
}
