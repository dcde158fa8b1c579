import { Pipeline, type Stream, type Table } from 'shardline';
import { runTest, startTest } from 'shardline/testing';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface Payment {
  card: { id: string };
  shop: string;
  cents: number;
}
interface Shop {
  id: string;
  owner: { id: number };
  closed?: boolean;
}

declare function recordOf<T>(stream: Stream<T>): T;
const pipeline = new Pipeline('types');
const payments = pipeline.source<Payment>('payments');

// A table's rows
const shops = pipeline.table<Shop>('shops', { key: 'id', deleted: (shop) => shop.closed, snapshots: true });
expectTypeOf(shops).toEqualTypeOf<Table<Shop>>();
pipeline.table<Shop>('t', { key: ['id', 'owner.id'] });
expectTypeOf(pipeline.table('t', { key: 'any' })).toEqualTypeOf<Table<Record<string, unknown>>>();
const schema = z.object({ id: z.string(), most: z.number() });
type Limit = z.infer<typeof schema>;
expectTypeOf(pipeline.table('t', { key: 'id', schema, deleted: (it) => it.most < 0 })).toEqualTypeOf<Table<Limit>>();
expectTypeOf(pipeline.table('t', { schema, unpack: (value) => [value], key: 'id' })).toEqualTypeOf<Table<Limit>>();
const words = pipeline.table('t', { format: 'text', parse: (line) => ({ word: line.trim() }), key: 'word' });
expectTypeOf(words).toEqualTypeOf<Table<{ word: string }>>();
const keyFirst = pipeline.table('t', { key: 'word', format: 'text', parse: (line) => ({ word: line.trim() }) });
expectTypeOf(keyFirst).toEqualTypeOf<Table<{ word: string }>>();
const unpacked = pipeline.table('t', { unpack: (value) => (value as { shops: Shop[] }).shops, key: 'owner.id' });
expectTypeOf(unpacked).toEqualTypeOf<Table<Shop>>();

// @ts-expect-error a shop has no such field
pipeline.table<Shop>('t', { key: 'name' });
// @ts-expect-error the schema's output has no such field
pipeline.table('t', { key: 'name', schema });
// @ts-expect-error the key is required
pipeline.table<Shop>('t', {});
// @ts-expect-error a table has no clock
pipeline.table<Shop>('t', { key: 'id', eventTime: 'id' });
// @ts-expect-error a table is not a stream
shops.sink('out');
// @ts-expect-error only enrich reads a table
payments.union('u', shops);

// enrich
const one = payments.enrich('s', shops, { on: 'shop', combine: (payment, shop) => ({ payment, shop }) });
expectTypeOf(recordOf(one)).toEqualTypeOf<{ payment: Payment; shop: Shop | undefined }>();
const all = payments.enrich('s', shops, { combine: (payment, rows) => ({ payment, rows }) });
expectTypeOf(recordOf(all)).toEqualTypeOf<{ payment: Payment; rows: readonly Shop[] }>();
const last = payments.enrich('s', shops, { combine: (_, shop) => shop?.id, on: 'card.id' });
expectTypeOf(recordOf(last)).toEqualTypeOf<string | undefined>();
payments.enrich('s', shops, { forwards: ['card.id'], combine: (payment, rows) => ({ ...payment, n: rows.length }) });

// @ts-expect-error a payment has no such field
payments.enrich('s', shops, { on: 'id', combine: () => 1 });
// @ts-expect-error the row may be missing
payments.enrich('s', shops, { on: 'shop', combine: (_, shop) => shop.id });
// @ts-expect-error the rows are read-only
payments.enrich('s', shops, { combine: (_, rows) => rows.pop() });
// @ts-expect-error a stream is not a table
payments.enrich('s', payments, { combine: () => 1 });

// Tests
const sources = { payments, shops };
await runTest(pipeline, { shops: [{ id: 'a', owner: { id: 1 } }] }, { sources });
await startTest(pipeline, { sources }).replace('shops', [{ id: 'a', owner: { id: 1 } }]);
// @ts-expect-error it is not a shop
await startTest(pipeline, { sources }).replace('shops', [{ id: 1 }]);
