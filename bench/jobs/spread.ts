import { Pipeline } from 'shardline';
import type { Entry } from '../inputs/logs.js';

const pipeline = new Pipeline('spread');

pipeline
  .source<Entry>('logs')
  .scan('sums', {
    partitionBy: 'uid',
    init: () => 0,
    step: (before, entry) => {
      const sum = before + entry.bytes;
      return [sum, { ...entry, sum }];
    },
  })
  .sink('out');

export default pipeline;
