import { Pipeline, tumbling } from 'shardline';
import type { Entry } from '../inputs/logs.js';

const pipeline = new Pipeline('csv');

pipeline
  .source<Entry>('logs', { columns: { ts: 'number', uid: 'number', bytes: 'number' }, eventTime: 'ts' })
  .aggregate('sums', {
    partitionBy: 'uid',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), sum: a.sum('bytes') }),
  })
  .sink('out');

export default pipeline;
