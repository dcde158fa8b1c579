import { Pipeline, type Stream, tumbling } from 'shardline';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface Payment {
  at: { ms: number };
  card: { id: string; holder?: { country: string }; tags: string[] };
  amount: { cents: number; currency: string };
  extra: Record<string, unknown>;
  'order.id': number;
  parent?: Payment;
}

declare function recordOf<T>(stream: Stream<T>): T;
const pipeline = new Pipeline('types');
const payments = pipeline.source<Payment>('payments', { eventTime: 'at.ms', timeUnit: 'ns', timePrecision: 'us' });
const [window] = [1000, 2000].map(tumbling);

const totals = payments.aggregate('s', {
  partitionBy: ['card.id', 'card.holder.country', 'order.id'],
  window,
  fields: (a) => ({ cents: a.sum('amount.cents'), most: a.max('parent.amount.cents'), tag: a.last('extra.any') }),
});
expectTypeOf(recordOf(totals)).toEqualTypeOf<{
  'card.id': string;
  'card.holder.country': string | null;
  'order.id': number;
  windowStart: number;
  windowEnd: number;
  cents: number;
  most: number | null;
  tag: unknown;
}>();
totals.distinct('s', { partitionBy: 'card.id' });
payments.map('s', ({ card }) => ({ card }), { forwards: ['card.id'] });
payments.join('s', totals, { on: 'card.id', within: '1m', combine: () => 1 });
payments.process('s', {
  partitionBy: 'card.id',
  init: () => 0,
  onRecord: (_, { key }) => expectTypeOf(key).toEqualTypeOf<{ 'card.id': string }>(),
});

// @ts-expect-error There is no such path.
payments.distinct('s', { partitionBy: 'card.number' });
// @ts-expect-error A path does not lead into an array.
payments.distinct('s', { partitionBy: 'card.tags.length' });
// @ts-expect-error It is not a number.
payments.aggregate('s', { window, fields: (a) => ({ n: a.sum('amount.currency') }) });
// @ts-expect-error The result has no card.
payments.map('s', ({ amount }) => ({ amount }), { forwards: ['card.id'] });

// The record's type comes from `unpack`, or from the schema after it.
const unpacked = pipeline.source('s', { unpack: (it: { Records: Payment[] }) => it.Records, eventTime: 'at.ms' });
expectTypeOf(recordOf(unpacked)).toEqualTypeOf<Payment>();
expectTypeOf(
  recordOf(pipeline.source('s', { format: 'text', unpack: (line) => line.split(' ') })),
).toEqualTypeOf<string>();
const parsed = pipeline.source('s', {
  format: 'text',
  parse: (line) => (line ? line.split(' ') : undefined),
  unpack: (words) => words.map((word) => ({ t: word.length })),
  eventTime: 't',
});
expectTypeOf(recordOf(parsed)).toEqualTypeOf<{ t: number }>();
const checked = pipeline.source('s', {
  unpack: (it) => it as unknown[],
  schema: z.object({ t: z.number() }),
  eventTime: (record) => record.t,
});
expectTypeOf(recordOf(checked)).toEqualTypeOf<{ t: number }>();
pipeline.source<Payment>('s', { unpack: (it: { Records: Payment[] }) => it.Records });
// @ts-expect-error It must give a list.
pipeline.source('s', { unpack: () => 5 });
