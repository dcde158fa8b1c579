import { type Context, Pipeline } from 'shardline';
import { PASS_MS, type Reading } from '../inputs/readings.js';

const pipeline = new Pipeline('timers');

// One timer is pending for each key; every record sets one, and one fires for every record.
pipeline
  .source<Reading>('readings', { eventTime: 'ts' })
  .process('remind', {
    partitionBy: 'key',
    init: () => 0,
    onRecord(reading, context: Context<number, Reading, { key: number }>) {
      context.state = reading.value;
      context.setTimer(reading.ts + PASS_MS);
    },
    onTimer(ts, context) {
      context.emit({ ts, key: context.key.key, value: context.state });
    },
  })
  .filter('sample', (row) => row.key % 100 === 0)
  .sink('out');

export default pipeline;
