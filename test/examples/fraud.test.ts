import { startTest } from 'shardline/testing';
import { expect, test } from 'vitest';
import pipeline, { alerts, merchants, type Payment, payments, rules } from '../../examples/fraud/fraud.js';
import { cards } from '../../examples/fraud/generate.js';
import { runExample } from './support.js';

function groups(list: Payment[], keyOf: (payment: Payment) => string): Payment[][] {
  const byKey = new Map<string, Payment[]>();
  for (const payment of list) byKey.set(keyOf(payment), [...(byKey.get(keyOf(payment)) ?? []), payment]);
  return [...byKey.values()];
}
const alertOf = (why: string, list: Payment[]) => ({ why, card: list[0].card.id, payments: list.map(({ id }) => id) });
const unordered = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

test('fraud flags busy minutes, three declines before an approval, and what the rules in force forbid', async () => {
  const sent = cards(4000);
  const velocity = groups(sent.payments, ({ card, at }) => card.id + at.slice(0, 16))
    .filter((minute) => minute.length > 5)
    .map((minute) => alertOf('velocity', minute));

  const byTime = sent.payments.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const guesses = groups(byTime, ({ card }) => card.id).flatMap((own) =>
    [
      ...own
        .map(({ status }) => status[0])
        .join('')
        .matchAll(/ddda/g),
    ]
      .map(({ index }) => own.slice(index, index + 4))
      .filter((four) => Date.parse(four[3].at) - Date.parse(four[0].at) <= 600_000),
  );

  const categories = new Map(sent.merchants.map(({ id, category }) => [id, category]));
  const broken = sent.payments.flatMap((payment) => {
    const category = categories.get(payment.merchant);
    if (category === 'gambling' && payment.cents > 150_000) return alertOf('large-bet', [payment]);
    return !category && payment.cents > 50_000 ? alertOf('new-merchant', [payment]) : [];
  });

  const expected = [...velocity, ...guesses.map((four) => alertOf('guessing', four)), ...broken];
  expect(new Set(expected.map(({ why }) => why)).size).toBe(4);
  // Some approval overtook the decline before it.
  expect(guesses.some((four) => sent.payments.indexOf(four[3]) < sent.payments.indexOf(four[2]))).toBe(true);
  expect(unordered((await runExample('fraud', sent)).alerts)).toEqual(unordered(expected));
});

test('a new rule or a new day of merchants applies from the next payment on', async () => {
  const run = startTest(pipeline, { sources: { payments, merchants, rules }, sinks: { alerts } });
  const pay = (id: string) =>
    run.send('payments', {
      at: '2026-01-01T09:00:00Z',
      id,
      card: { id },
      merchant: 'm',
      cents: 900,
      status: 'approved',
    });
  const rule = { id: 'bets', category: 'gambling', overCents: 500 };
  await run.replace('merchants', [{ id: 'm', category: 'gambling' }]);
  await pay('before the rule');
  await run.send('rules', rule, { id: 'unlisted', category: 'unknown', overCents: 0 });
  await pay('under the rule');
  await run.send('rules', { ...rule, isRetired: true });
  await pay('after the rule');
  await run.replace('merchants', []);
  await pay('the next day');
  expect(run.outputs.alerts.map(({ why, card }) => [why, card])).toEqual([
    ['bets', 'under the rule'],
    ['unlisted', 'the next day'],
  ]);
});
