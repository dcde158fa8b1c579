// Groups clicks into visits, then sums up each hour's visits: a schema, duplicates, sessions and a window of windows.
import { Pipeline, session, tumbling } from 'shardline';
import { z } from 'zod';

const Click = z.object({ id: z.number(), at: z.iso.datetime(), user: z.string(), page: z.string() });

const pipeline = new Pipeline('clicks');

const visits = pipeline
  .source('clicks', { schema: Click, eventTime: 'at', lateness: '1m' })
  .distinct('once', { partitionBy: ['user', 'id'], ttl: '10m' })
  .aggregate('sessions', {
    partitionBy: 'user',
    window: session('30m'),
    fields: (a) => ({
      clicks: a.count(),
      pages: a.countDistinct('page'),
      bought: a.max((click) => Number(click.page === '/paid')),
    }),
  });

visits.sink('visits');

visits
  .aggregate('per-hour', {
    window: tumbling('1h'),
    fields: (a) => ({ visits: a.count(), meanClicks: a.mean('clicks'), purchases: a.sum('bought') }),
  })
  .sink('hourly');

export default pipeline;
