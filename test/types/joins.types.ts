import { Pipeline, type Stream } from 'shardline';
import { runTest, startTest, type TestResult, type TestRun } from 'shardline/testing';
import { expectTypeOf } from 'vitest';

interface Order {
  ts: number;
  id: number;
}
interface Payment {
  ts: number;
  id: number;
  cents: number;
}
type Decline = { kind: 'decline'; card: string; code: number };
type Approval = { kind: 'approval'; card: string; cents: number };
type Attempt = Decline | Approval;

declare function recordOf<T>(stream: Stream<T>): T;
const pipeline = new Pipeline('types');
const orders = pipeline.source<Order>('orders');
const payments = pipeline.source<Payment>('payments');
const attempts = pipeline.source<Attempt>('attempts');

// Joins
const near = { on: 'id', within: '1s' } as const;
const inner = orders.join('s', payments, { on: 'id', between: ['-5m', 0], combine: (l, r) => ({ l, r }) });
expectTypeOf(recordOf(inner)).toEqualTypeOf<{ l: Order; r: Payment }>();
const left = orders.join('s', payments, { ...near, type: 'left', combine: (l, r) => ({ l, r }) });
expectTypeOf(recordOf(left)).toEqualTypeOf<{ l: Order; r: Payment | undefined }>();
expectTypeOf(recordOf(left.late)).toEqualTypeOf<Order | Payment>();
const right = orders.join('s', payments, { ...near, combine: (l, r) => ({ l, r }), type: 'right' });
expectTypeOf(recordOf(right)).toEqualTypeOf<{ l: Order | undefined; r: Payment }>();
const full = orders.join('s', payments, { ...near, type: 'full', combine: (l, r) => ({ l, r }) });
expectTypeOf(recordOf(full)).toEqualTypeOf<{ l: Order | undefined; r: Payment | undefined }>();
orders.join<Payment, number>('s', payments, { ...near, combine: (l, r) => l.ts + r.cents });
orders.lookup('s', payments, { on: 'id', ttl: '1h', combine: (_, payment) => payment?.cents });

// @ts-expect-error the right may be missing
orders.join('s', payments, { ...near, type: 'left', combine: (_: Order, payment: Payment) => payment });
// @ts-expect-error there is no such type
orders.join('s', payments, { ...near, type: 'outer', combine: () => 0 });
// @ts-expect-error within and between exclude each other
orders.join('s', payments, { ...near, between: [0, 1], combine: () => 0 });
// @ts-expect-error one of them is needed
orders.join('s', payments, { on: 'id', combine: () => 0 });

// Order and patterns
const reordered = orders.reorder('s', { partitionBy: 'id' });
expectTypeOf([recordOf(reordered), recordOf(reordered.late)]).toEqualTypeOf<Order[]>();
const matches = attempts.match('s', {
  partitionBy: 'card',
  within: '10m',
  pattern: [
    { as: 'declines', where: (it): it is Decline => it.kind === 'decline', times: 3 },
    { as: 'approval', where: (it) => it.kind === 'approval' },
    { as: 'next', where: (it) => it.card.length },
  ],
});
expectTypeOf(recordOf(matches)).toEqualTypeOf<{
  card: string;
  declines: Decline[];
  approval: Approval[];
  next: Attempt[];
}>();
expectTypeOf(recordOf(matches.late)).toEqualTypeOf<Attempt>();
const unkeyed = orders.match('s', { within: 1, strict: true, pattern: [{ as: 'all', where: () => true }] });
expectTypeOf(recordOf(unkeyed)).toEqualTypeOf<{ all: Order[] }>();

// @ts-expect-error a misspelt key
orders.reorder('s', { partitionBy: 'uid' });
// @ts-expect-error a misspelt key
orders.match('s', { partitionBy: 'uid', within: 1, pattern: [{ as: 'all', where: () => true }] });
// @ts-expect-error the record has no such field
orders.match('s', { within: 1, pattern: [{ as: 'all', where: (order) => order.cents }] });

// The testing kit
const streams = { sources: { orders, payments }, sinks: { unkeyed } };
const { outputs } = await runTest(pipeline, { orders: [{ ts: 0, id: 1 }] }, streams);
expectTypeOf(outputs.unkeyed[0].all).toEqualTypeOf<Order[]>();
const stated = await runTest<{ lines: string }, { out: Order }>(pipeline, { lines: ['x'] });
expectTypeOf(stated.outputs.out).toEqualTypeOf<readonly Order[]>();
const untyped: TestResult = await runTest(pipeline, { any: [1, 'x'] }, { repeat: false });
expectTypeOf(untyped.outputs.any).toEqualTypeOf<readonly unknown[]>();
expectTypeOf<Awaited<ReturnType<typeof runTest>>>().toEqualTypeOf<TestResult>();
expectTypeOf(startTest(pipeline)).toEqualTypeOf<TestRun>();
startTest(pipeline, streams).send('orders', { ts: 0, id: 1 });

// @ts-expect-error an order has an id
runTest(pipeline, { orders: [{ ts: 0 }] }, streams);
// @ts-expect-error a misspelt source
runTest(pipeline, { order: [] }, streams);
// @ts-expect-error a misspelt sink
outputs.unkeyd;
// @ts-expect-error a payment has cents
startTest(pipeline, streams).send('payments', { ts: 0, id: 1 });
