import { startTest } from 'shardline/testing';
import { expect, test } from 'vitest';
import { shop } from '../../examples/orders/generate.js';
import pipeline, { orders, payments, reminders } from '../../examples/orders/orders.js';
import { runExample } from './support.js';

test('orders lists, oldest first, those that no payment was captured for within 30 minutes', async () => {
  const sent = shop(2000);
  const captured = sent.payments.filter(({ status }) => status === 'captured');
  const paidAt = new Map(captured.map(({ order, at }) => [order.id, Date.parse(at)]));
  const minutesToPay = (order: { id: string; at: string }) =>
    ((paidAt.get(order.id) ?? Infinity) - Date.parse(order.at)) / 60_000;
  const expected = sent.orders
    .filter((order) => minutesToPay(order) > 30)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .map(({ id, customer, cents }) => ({ order: id, email: customer.email, cents, isPaid: false }));

  expect(sent.orders.map(minutesToPay)).toEqual(expect.arrayContaining([0, 30, 31, Infinity]));
  expect((await runExample('orders', sent)).reminders).toEqual(expected);
});

test('a reminder waits until payments too are past the deadline', async () => {
  const run = startTest(pipeline, { sources: { orders, payments }, sinks: { reminders } });
  await run.send('orders', { at: '2026-01-01T09:00:00Z', id: 'a', customer: { email: 'ann@example.com' }, cents: 5 });
  await run.advanceTo(Date.parse('2026-01-01T12:00:00Z'), 'orders');
  await run.send('payments', { at: '2026-01-01T09:31:00Z', order: { id: 'b' }, status: 'captured' });
  expect(run.outputs.reminders).toEqual([]);

  await run.send('payments', { at: '2026-01-01T09:31:01Z', order: { id: 'a' }, status: 'declined' });
  expect(run.outputs.reminders.map(({ email }) => email)).toEqual(['ann@example.com']);
});
