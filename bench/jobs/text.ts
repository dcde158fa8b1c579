import { Pipeline, tumbling } from 'shardline';
import { parseLine } from './log-line.js';

const pipeline = new Pipeline('text');

pipeline
  .source('logs', { format: 'text', parse: parseLine, eventTime: 'ts' })
  .aggregate('sums', {
    partitionBy: 'uid',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), sum: a.sum('bytes') }),
  })
  .sink('out');

export default pipeline;
