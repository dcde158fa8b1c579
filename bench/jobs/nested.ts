import { Pipeline, tumbling } from 'shardline';
import type { Visit } from '../inputs/visits.js';

const pipeline = new Pipeline('nested');

pipeline
  .source<Visit>('visits', { eventTime: 'time' })
  .map('flatten', (visit) => ({ uid: visit.user.id, bytes: visit.request.bytes }))
  .aggregate('sums', {
    partitionBy: 'uid',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), sum: a.sum('bytes') }),
  })
  .sink('out');

export default pipeline;
