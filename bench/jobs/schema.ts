import { Pipeline, tumbling } from 'shardline';
import { entrySchema } from './entry-schema.js';

const pipeline = new Pipeline('schema');

pipeline
  .source('logs', { schema: entrySchema, eventTime: 'ts' })
  .aggregate('sums', {
    partitionBy: 'uid',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), sum: a.sum('bytes') }),
  })
  .sink('out');

export default pipeline;
