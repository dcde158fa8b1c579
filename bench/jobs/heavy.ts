import { Pipeline } from 'shardline';
import type { Entry } from '../inputs/logs.js';
import { score } from './score.js';

const pipeline = new Pipeline('heavy');

pipeline
  .source<Entry>('logs')
  .scan('sums', {
    partitionBy: 'uid',
    init: () => 0,
    step: (before, entry) => {
      const total = before + score(before + entry.bytes);
      return [total, { ts: entry.ts, uid: entry.uid, total }];
    },
  })
  .sink('totals');

export default pipeline;
