import { Pipeline, tumbling } from 'shardline';
import type { Entry } from '../inputs/logs.js';

const pipeline = new Pipeline('suspects');

pipeline
  .source<Entry>('logs', { eventTime: 'ts' })
  .aggregate('sums', { partitionBy: 'uid', window: tumbling('5s'), fields: (a) => ({ total: a.count() }) })
  .filter('over-limit', (sum) => sum.total > 100)
  .sink('suspects');

export default pipeline;
