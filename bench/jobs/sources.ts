import { Pipeline, tumbling } from 'shardline';
import type { Entry } from '../inputs/logs.js';

const pipeline = new Pipeline('sources');

const even = pipeline.source<Entry>('even', { eventTime: 'ts' });
const odd = pipeline.source<Entry>('odd', { eventTime: 'ts' });

even
  .union('logs', odd)
  .aggregate('sums', {
    partitionBy: 'uid',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), sum: a.sum('bytes') }),
  })
  .sink('out');

export default pipeline;
