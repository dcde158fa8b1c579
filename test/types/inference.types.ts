import { type Context, countWindow, Pipeline, type Stream, session, sliding, tumbling } from 'shardline';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface Entry {
  ts: number;
  uid: number;
  server: string;
  bytes: number;
  load: number | null;
  region?: string;
  big: bigint;
}
interface Owner {
  ts: number;
  host: string;
  uid: number;
  name: string;
}
type Event = { kind: 'view'; ts: number; uid: number } | { kind: 'buy'; ts: number; uid: number; cents: number };

declare function recordOf<T>(stream: Stream<T>): T;
const pipeline = new Pipeline('types');
const entries = pipeline.source<Entry>('entries', { eventTime: 'ts' });
const owners = pipeline.source<Owner>('owners', { eventTime: (owner) => new Date(owner.ts) });
const events = pipeline.source<Event>('events', { eventTime: 'ts', lateness: '1.5s' });

// A source's type comes from its argument, its format, its parse or its schema.
expectTypeOf(recordOf(pipeline.source('s'))).toEqualTypeOf<Record<string, unknown>>();
expectTypeOf(recordOf(pipeline.source('s', { format: 'text' }))).toEqualTypeOf<string>();
const parsed = pipeline.source('s', {
  format: 'text',
  parse: (line) => (line ? { at: line.length } : undefined),
  eventTime: 'at',
});
expectTypeOf(recordOf(parsed)).toEqualTypeOf<{ at: number }>();
const schema = z.object({ at: z.coerce.date(), n: z.string().transform(Number) });
expectTypeOf(recordOf(pipeline.source('s', { schema, eventTime: (r) => r.at }))).toEqualTypeOf<{
  at: Date;
  n: number;
}>();
const annotated = pipeline.source('s', {
  format: 'csv',
  parse: (row: Record<string, string>) => ({ n: Number(row.n) }),
});
expectTypeOf(recordOf(annotated)).toEqualTypeOf<{ n: number }>();
const checked = pipeline.source('s', {
  format: 'text',
  parse: (line) => ({ at: line, n: line }),
  schema,
  eventTime: 'at',
});
expectTypeOf(recordOf(checked)).toEqualTypeOf<{ at: Date; n: number }>();
const unchecked = pipeline.source('s', { format: 'text', parse: (line): unknown => JSON.parse(line), schema });
expectTypeOf(recordOf(unchecked)).toEqualTypeOf<{ at: Date; n: number }>();
pipeline.source<Entry>('s', { format: 'text', parse: (line) => JSON.parse(line.trim()), eventTime: 'ts' });
pipeline.source<Entry>('s', { parse: (raw) => raw as Entry });

// Stateless steps.
expectTypeOf(recordOf(entries.map('s', (e) => ({ uid: e.uid }), { forwards: ['uid'] }))).toEqualTypeOf<{
  uid: number;
}>();
expectTypeOf(recordOf(entries.flatMap('s', (e) => e.server.split('.')))).toEqualTypeOf<string>();
expectTypeOf(
  recordOf(entries.flatMap('s', (e) => (e.bytes ? [{ uid: e.uid }] : []), { forwards: ['uid'] })),
).toEqualTypeOf<{ uid: number }>();
expectTypeOf(recordOf(entries.mapAsync('s', async (e) => ({ uid: e.uid }), { forwards: ['uid'] }))).toEqualTypeOf<{
  uid: number;
}>();
expectTypeOf(recordOf(entries.filter('s', (e) => e.region))).toEqualTypeOf<Entry>();
expectTypeOf(recordOf(events.filter('s', (e) => e.kind === 'buy')).cents).toEqualTypeOf<number>();
expectTypeOf(
  recordOf(entries.map('s', (e) => e.load).filter('t', (n): n is number => n !== null)),
).toEqualTypeOf<number>();
const routed = entries.route('s', (e) => (e.bytes > 9 ? 'big' : 'small'), ['big', 'small']);
expectTypeOf(routed).toEqualTypeOf<Record<'big' | 'small', Stream<Entry>>>();
expectTypeOf(recordOf(entries.union('s', owners, events))).toEqualTypeOf<Entry | Owner | Event>();
entries.union('s', owners).distinct('t', { partitionBy: 'uid' });
expectTypeOf(recordOf(entries.apply('s', (s) => s.map('t', (e) => e.bytes)))).toEqualTypeOf<number>();
entries.forEach('s', (entry, number) =>
  expectTypeOf([entry, number] as const).toEqualTypeOf<readonly [Entry, number]>(),
);

// scan needs no annotation for its pair.
const totals = entries.scan('s', {
  partitionBy: ['uid', 'server'],
  init: () => 0,
  step: (sum, e) => [sum + e.bytes, { uid: e.uid, sum }],
  forwards: ['uid'],
});
expectTypeOf(recordOf(totals)).toEqualTypeOf<{ uid: number; sum: number }>();
const flags = entries.scan('s', { init: () => false, step: (seen) => [true, seen] });
expectTypeOf(recordOf(flags)).toEqualTypeOf<boolean>();
const previous = entries.scan('s', { init: (): Entry | null => null, step: (last, e) => [e, last?.ts] });
expectTypeOf(recordOf(previous)).toEqualTypeOf<number | undefined>();
const seen = entries.scan('s', {
  init: () => new Set<string>(),
  step(servers, e) {
    return [servers.add(e.server), servers.size];
  },
});
expectTypeOf(recordOf(seen)).toEqualTypeOf<number>();

// process takes its output from an annotated context, or from type arguments.
interface Open {
  count: number;
}
const alerts = entries.process('s', {
  partitionBy: 'uid',
  init: () => ({ count: 0 }),
  onRecord: (e, context: Context<Open, { uid: number }>) => context.emit({ uid: e.uid }),
  onTimer(time, context) {
    expectTypeOf(time).toEqualTypeOf<number>();
    expectTypeOf(context.state.count).toEqualTypeOf<number>();
    context.emit({ uid: context.key.uid });
  },
  forwards: ['uid'],
});
expectTypeOf(recordOf(alerts)).toEqualTypeOf<{ uid: number }>();
const explicit = entries.process<Open, number>('s', {
  partitionBy: 'uid',
  init: () => ({ count: 0 }),
  onRecord: (_, c) => c.emit(c.key.uid),
});
expectTypeOf(recordOf(explicit)).toEqualTypeOf<number>();
entries.process('s', {
  partitionBy: 'uid',
  init: () => null,
  onRecord(e, context: Context<Entry | null, Entry>) {
    context.state = e;
  },
});
entries.process('s', {
  partitionBy: 'uid',
  init: () => ({ times: [] }),
  onRecord: (e, context: Context<{ times: number[] }, number>) => context.emit(context.state.times.push(e.ts)),
});

// A row has its key fields, its bounds and its aggregates.
const rows = entries.aggregate('s', {
  partitionBy: ['uid', 'region'],
  window: sliding('1m', '5s'),
  fields: (a) => ({
    n: a.count(),
    bytes: a.sum('bytes'),
    big: a.sum('big'),
    least: a.min((e) => e.bytes * 8),
    most: a.max('load'),
    mean: a.mean('bytes'),
    first: a.first('server'),
    last: a.last('region'),
    all: a.collect((e) => e.server.length),
    kinds: a.countDistinct('server'),
    set: a.fold({ init: () => new Set<string>(), add: (set, e) => set.add(e.server) }),
    text: a.fold({ init: () => 0, add: (sum, e) => sum + e.bytes, result: (sum) => sum.toFixed() }),
  }),
});
expectTypeOf(recordOf(rows)).toEqualTypeOf<{
  uid: number;
  region: string | null;
  windowStart: number;
  windowEnd: number;
  n: number;
  bytes: number;
  big: number | bigint;
  least: number;
  most: number | null;
  mean: number;
  first: string;
  last: string | null;
  all: number[];
  kinds: number;
  set: Set<string>;
  text: string;
}>();
expectTypeOf(recordOf(rows.late)).toEqualTypeOf<Entry>();
expectTypeOf(
  recordOf(entries.aggregate('s', { window: countWindow(2), fields: (a) => ({ n: a.count() }) })),
).toEqualTypeOf<{ n: number }>();
const again = rows.aggregate('s', {
  partitionBy: 'region',
  window: tumbling('1h'),
  fields: (a) => ({ n: a.sum('n') }),
});
expectTypeOf(recordOf(again).n).toEqualTypeOf<number>();
events.aggregate('s', { partitionBy: 'kind', window: session('1m'), fields: (a) => ({ last: a.max('ts') }) });

// A source with no declared type still takes any field name.
pipeline
  .source('s', { eventTime: 'ts' })
  .aggregate('t', { partitionBy: 'uid', window: tumbling('1s'), fields: (a) => ({ n: a.sum('bytes') }) });

expectTypeOf(recordOf(entries.distinct('s', { partitionBy: 'uid', ttl: '1d' }))).toEqualTypeOf<Entry>();
expectTypeOf(recordOf(entries.batch('s', { size: 2 }))).toEqualTypeOf<Entry[]>();

const joined = entries.join('s', owners, {
  on: { left: 'server', right: 'host' },
  within: '1s',
  combine: (e, o) => [e.bytes, o.name] as const,
});
expectTypeOf(recordOf(joined)).toEqualTypeOf<readonly [number, string]>();
expectTypeOf(recordOf(joined.late)).toEqualTypeOf<Entry | Owner>();
const named = entries.lookup('s', owners, { on: ['uid'], combine: (_, owner) => owner?.name });
expectTypeOf(recordOf(named)).toEqualTypeOf<string | undefined>();
expectTypeOf(recordOf(named.late)).toEqualTypeOf<Entry>();

// A composite may be generic in its records.
const firstPerUser = <T extends { uid: number }>(stream: Stream<T>) => stream.distinct('first', { partitionBy: 'uid' });
expectTypeOf(recordOf(owners.apply('s', firstPerUser))).toEqualTypeOf<Owner>();
