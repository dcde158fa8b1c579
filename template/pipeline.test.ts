import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runTest } from 'shardline/testing';
import pipeline, { type Order } from './pipeline.js';

const NINE = Date.parse('2025-03-01T09:00:00Z');

function order(second: number, cents: number, status: Order['status'] = 'paid'): Order {
  return { time: new Date(NINE + second * 1000).toISOString(), shop: 'north', status, cents };
}

test('paid orders are added up per shop and minute', async () => {
  const orders = [order(5, 300), order(20, 900, 'cancelled'), order(40, 450), order(70, 200)];
  const { outputs } = await runTest(pipeline, { orders });
  assert.deepEqual(outputs.totals, [
    { shop: 'north', windowStart: NINE, windowEnd: NINE + 60_000, orders: 2, cents: 750 },
    { shop: 'north', windowStart: NINE + 60_000, windowEnd: NINE + 120_000, orders: 1, cents: 200 },
  ]);
});

test('an order that comes after its minute has closed is a dead letter', async () => {
  const { deadLetters } = await runTest(pipeline, { orders: [order(75, 200), order(30, 300)] });
  assert.deepEqual(
    deadLetters.map((letter) => letter.code),
    ['late'],
  );
});
