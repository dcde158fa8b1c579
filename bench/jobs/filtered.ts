import { Pipeline, tumbling } from 'shardline';
import type { Metric } from '../inputs/metrics.js';

const pipeline = new Pipeline('filtered');

pipeline
  .source<Metric>('metrics', { eventTime: 'timestamp' })
  .filter('busy', (metric) => metric.cpu_load > 0.75)
  .aggregate('services', {
    partitionBy: 'service',
    window: tumbling('5s'),
    fields: (a) => ({ count: a.count(), retries: a.sum('retries'), slowest: a.max('latency_ms') }),
  })
  .sink('out');

export default pipeline;
