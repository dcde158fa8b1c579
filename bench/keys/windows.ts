import { Pipeline, tumbling } from 'shardline';
import { PASS_MS, type Reading } from '../inputs/readings.js';

const pipeline = new Pipeline('windows');

// One window is open for each key, and takes two records.
pipeline
  .source<Reading>('readings', { eventTime: 'ts' })
  .aggregate('sums', {
    partitionBy: 'key',
    window: tumbling(`${2 * PASS_MS}ms`),
    fields: (a) => ({ total: a.sum('value') }),
  })
  .filter('sample', (row) => row.key % 100 === 0)
  .sink('out');

export default pipeline;
