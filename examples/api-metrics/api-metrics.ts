// Measures each route over Berlin days, with figures so far every hour, and ranks each day's ten busiest routes.
import { calendar, Pipeline } from 'shardline';

export interface ApiRequest {
  at: string;
  route: string;
  /** Missing when nobody is signed in. */
  user?: { id: number };
  status: number;
  ms: number;
}

const day = calendar('day', 'Europe/Berlin');

const pipeline = new Pipeline('api-metrics');

const routes = pipeline.source<ApiRequest>('requests', { eventTime: 'at', lateness: '1m' }).aggregate('per-route', {
  partitionBy: 'route',
  window: day,
  early: '1h',
  fields: (a) => ({
    requests: a.count(),
    errors: a.count((request) => request.status >= 500),
    p95: a.percentile('ms', 95),
    users: a.approxDistinct('user.id'),
  }),
});

routes.sink('routes');

// A route gives many rows in a day, and must be ranked by its last alone.
routes
  .filter('whole-days', (row) => row.emitted === 'onTime')
  .aggregate('rank', { window: day, fields: (a) => ({ top: a.top(10, 'requests') }) })
  .map('names', ({ windowStart, top }) => ({
    dayStart: new Date(windowStart).toISOString(),
    routes: top.map(({ route, requests }) => ({ route, requests })),
  }))
  .sink('busiest');

export default pipeline;
