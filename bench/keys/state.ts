import { Pipeline } from 'shardline';
import type { Reading } from '../inputs/readings.js';

const pipeline = new Pipeline('state');

pipeline
  .source<Reading>('readings', { eventTime: 'ts' })
  .scan('means', {
    partitionBy: 'key',
    init: () => ({ count: 0, total: 0 }),
    step: (before, reading) => {
      const after = { count: before.count + 1, total: before.total + reading.value };
      return [after, { key: reading.key, mean: after.total / after.count }];
    },
  })
  .filter('sample', (row) => row.key % 100 === 0)
  .sink('out');

export default pipeline;
