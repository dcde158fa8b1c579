import { calendar, countWindow, Pipeline, type Stream, session, sliding, tumbling } from 'shardline';
import { expectTypeOf } from 'vitest';

interface Request {
  ts: number;
  route: string;
  ms: number;
  bytes?: number;
  big: bigint;
}

declare function recordOf<T>(stream: Stream<T>): T;
const requests = new Pipeline('types').source<Request>('requests', { eventTime: 'ts' });
const window = calendar('day', 'Europe/Berlin');

const measured = requests.aggregate('s', {
  partitionBy: 'route',
  window,
  fields: (a) => ({
    slow: a.count((request) => request.ms > 100),
    p95: a.percentile('ms', 95),
    size: a.percentile('bytes', 50),
    big: a.percentile((request) => request.big, 50),
    routes: a.approxDistinct('route'),
    slowest: a.top(3, 'ms'),
  }),
});
expectTypeOf(recordOf(measured)).toEqualTypeOf<{
  route: string;
  windowStart: number;
  windowEnd: number;
  slow: number;
  p95: number;
  size: number | null;
  big: number;
  routes: number;
  slowest: Request[];
}>();

// Either option adds `emitted`.
type Revised = { windowStart: number; windowEnd: number; emitted: 'early' | 'onTime' | 'late'; n: number };
const early = requests.aggregate('s', { window, early: '1m', fields: (a) => ({ n: a.count() }) });
const revised = requests.aggregate('s', {
  window: sliding('1h', '5m', { offset: '-1m' }),
  allowLate: 500,
  fields: (a) => ({ n: a.count() }),
});
expectTypeOf(recordOf(early)).toEqualTypeOf<Revised>();
expectTypeOf(recordOf(revised)).toEqualTypeOf<Revised>();
expectTypeOf(recordOf(revised.late)).toEqualTypeOf<Request>();

// @ts-expect-error there is no such unit
calendar('year', 'UTC');
// @ts-expect-error the zone is never the machine's
calendar('day');
// @ts-expect-error an offset is a duration
tumbling('1d', { offset: '+08:00' });
// @ts-expect-error a count window has no early rows
requests.aggregate('s', { window: countWindow(5), early: '1m', fields: (a) => ({ n: a.count() }) });
// @ts-expect-error early is a duration
requests.aggregate('s', { window, early: true, fields: (a) => ({ n: a.count() }) });
// @ts-expect-error a percentile needs numbers
requests.aggregate('s', { window, fields: (a) => ({ p: a.percentile('route', 50) }) });
// @ts-expect-error so does a top
requests.aggregate('s', { window: session('1m'), fields: (a) => ({ top: a.top(3, 'route') }) });
// @ts-expect-error the record has no such field
requests.aggregate('s', { window, fields: (a) => ({ users: a.approxDistinct('user') }) });
// @ts-expect-error where is a function
requests.aggregate('s', { window, fields: (a) => ({ n: a.count('ms') }) });
