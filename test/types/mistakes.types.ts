import { type Context, countWindow, Pipeline, tumbling } from 'shardline';
import { z } from 'zod';

const pipeline = new Pipeline('mistakes');
const entries = pipeline.source<{ ts: number; uid: number; server: string }>('entries');
const owners = pipeline.source<{ host: string; uid: number }>('owners');
const window = tumbling('5s');
const counting = { init: () => 0, step: (n: number) => [n, n] as const };
const combine = () => 0;

// @ts-expect-error eventTime names no field
pipeline.source<{ ts: number }>('s', { eventTime: 'time' });
// @ts-expect-error eventTime names no field of the schema
pipeline.source('s', { schema: z.object({ ts: z.number() }), eventTime: 'time' });
// @ts-expect-error there is no such format
pipeline.source('s', { format: 'xml' });
// @ts-expect-error a duration has a short unit
tumbling('5 seconds');

// @ts-expect-error the record has no such field
entries.map('s', (entry) => entry.user);
// @ts-expect-error the output lacks the forwarded field
entries.map('s', (entry) => ({ user: entry.uid }), { forwards: ['uid'] });
// @ts-expect-error the input lacks the forwarded field
entries.map('s', (entry) => ({ user: entry.uid }), { forwards: ['user'] });
// @ts-expect-error flatMap returns an iterable
entries.flatMap('s', (entry) => entry.uid);
// @ts-expect-error the function names an undeclared branch
entries.route('s', () => 'c', ['a', 'b']);
// @ts-expect-error there is no such branch
entries.route('s', () => 'a', ['a', 'b']).c;
// @ts-expect-error only one of the united streams has the field
entries.union('s', owners).distinct('t', { partitionBy: 'host' });

// @ts-expect-error a misspelt key
entries.scan('s', { partitionBy: 'uuid', ...counting });
// @ts-expect-error a misspelt key in a list
entries.scan('s', { partitionBy: ['uid', 'sever'], ...counting });
// @ts-expect-error a key is never a function
entries.scan('s', { partitionBy: () => 1, ...counting });
// @ts-expect-error the next state has another type
entries.scan('s', { init: () => 0, step: (n) => [`${n}`, n] });
// @ts-expect-error step returns a pair
entries.scan('s', { init: () => 0, step: (n) => n + 1 });
// @ts-expect-error an earlier map dropped the key
entries.map('s', ({ ts }) => ({ ts })).distinct('t', { partitionBy: 'uid' });

// @ts-expect-error a misspelt key
entries.process('s', { partitionBy: 'uuid', init: () => 0, onRecord() {} });
// @ts-expect-error the key has only the key fields
entries.process('s', { partitionBy: 'uid', init: () => 0, onRecord: (_, context) => context.key.server });
// @ts-expect-error the output has another type
entries.process('s', { init: () => 0, onRecord: (_, context: Context<number, string>) => context.emit(1) });
// @ts-expect-error init gives another state
entries.process('s', { init: () => 'none', onRecord: (_, context: Context<number, string>) => context.emit('') });

// @ts-expect-error a misspelt key
entries.aggregate('s', { partitionBy: 'uuid', window, fields: () => ({}) });
// @ts-expect-error a misspelt field
entries.aggregate('s', { window, fields: (a) => ({ n: a.last('sever') }) });
// @ts-expect-error text cannot be summed
entries.aggregate('s', { window, fields: (a) => ({ n: a.sum('server') }) });
// @ts-expect-error a field is an aggregate
entries.aggregate('s', { window, fields: () => ({ n: 1 }) });
// @ts-expect-error a row has only its key fields
entries.aggregate('s', { partitionBy: 'uid', window, fields: () => ({}) }).map('t', (row) => row.server);
// @ts-expect-error a count window has no bounds
entries.aggregate('s', { window: countWindow(2), fields: (a) => ({ n: a.count() }) }).map('t', (row) => row.windowEnd);
// @ts-expect-error only windows, joins and lookups have late records
entries.batch('s', { size: 1 }).late;

// @ts-expect-error only one side has the field
entries.join('s', owners, { on: 'server', within: '1s', combine });
// @ts-expect-error the sides are swapped
entries.join('s', owners, { on: { left: 'host', right: 'server' }, within: '1s', combine });
// @ts-expect-error a lookup may find nothing
entries.lookup('s', owners, { on: 'uid', combine: (_, owner) => owner.host });
