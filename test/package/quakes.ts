import { Pipeline, tumbling } from 'shardline';

interface Quake {
  time: number;
  net: string;
  mag: number;
}

const pipeline = new Pipeline('quakes');

// Daily windows per network, then a shuffle to a second key. The file is up to 6.7 days out of order.
pipeline
  .source<Quake>('events', { eventTime: 'time', lateness: '7d' })
  .aggregate('daily', {
    partitionBy: 'net',
    window: tumbling('1d'),
    fields: (a) => ({ quakes: a.count(), strong: a.sum((quake) => (quake.mag >= 4.5 ? 1 : 0)) }),
  })
  .scan('per-day', {
    partitionBy: 'windowStart',
    init: () => 0,
    step: (before, row) => [before + row.quakes, { ...row, daySoFar: before + row.quakes }],
  })
  .sink('rows');

export default pipeline;
