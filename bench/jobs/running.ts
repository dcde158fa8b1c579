import { Pipeline } from 'shardline';
import type { Entry } from '../inputs/logs.js';

const pipeline = new Pipeline('running');

pipeline
  .source<Entry>('logs')
  .scan('sums', {
    partitionBy: 'uid',
    init: () => 0,
    step: (before, entry) => {
      const total = before + entry.bytes;
      return [total, { ts: entry.ts, uid: entry.uid, total }];
    },
  })
  .sink('totals');

export default pipeline;
