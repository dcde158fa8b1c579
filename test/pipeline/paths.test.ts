import { join } from 'node:path';
import { Pipeline, tumbling } from 'shardline';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { chain, runBothWays, through } from './harness.js';

const totals = (input) =>
  input.aggregate('totals', {
    partitionBy: 'card.id',
    window: tumbling('10s'),
    fields: (a) => ({ cents: a.sum('amount.cents') }),
  });
const row = (id, cents) => ({ 'card.id': id, windowStart: 0, windowEnd: 10_000, cents });

const PAYMENTS = [
  { at: { ms: 1 }, card: { id: 'a' }, amount: { cents: 1 } },
  { at: { ms: 2 }, card: { id: 'b', kind: 'x' }, amount: { cents: 2 } },
  { at: { ms: 3 }, 'card.id': 'a', card: { id: 'b' }, 'amount.cents': 4, amount: { cents: 100 } },
  { 'at.ms': 4, card: 'b', amount: { cents: 8 } },
  { at: { ms: 5 }, card: null, amount: [] },
  { at: { ms: 6 }, 'card.id': null, card: { id: 'a' }, amount: { cents: 16 } },
  { at: 7, card: { id: 'a' }, amount: { cents: 32 } },
];

test.each(['records', 'a file, of which only the paths are decoded'])(
  'paths name keys, fields and times in %s',
  async (kind) => {
    const text = PAYMENTS.map((payment) => `${JSON.stringify(payment)}\n`).join('');
    const input = kind === 'records' ? PAYMENTS : join(project({ 'in.jsonl': text }), 'in.jsonl');
    const { out, dead } = await runBothWays(chain(totals, { eventTime: 'at.ms' }), { in: input });
    expect(out).toEqual([row('a', 5), row('b', 2), row(null, 24)]);
    expect(dead).toMatchObject([{ code: 'time', record: PAYMENTS[6] }]);
  },
);

test('a CSV column with a dot in its name is a field', async () => {
  const file = join(project({ 'in.csv': 'at.ms,card.id,amount.cents\n1,a,1\n2,b,2\n3,a,4\n' }), 'in.csv');
  const pipeline = chain(totals, { eventTime: 'at.ms', columns: { 'amount.cents': 'number' } });
  expect((await runBothWays(pipeline, { in: file })).out).toEqual([row('a', 5), row('b', 2)]);
});

test('a row keeps its key under the path, for a join with the records and for a path into the result', async () => {
  const { out } = await through(
    PAYMENTS.slice(0, 2),
    (input) =>
      input
        .join('both', totals(input), { on: 'card.id', within: '10s', combine: (_, total) => ({ total }) })
        .process('keys', { partitionBy: 'total.card.id', init: () => 0, onRecord: (_, it) => it.emit(it.key) }),
    { eventTime: 'at.ms' },
  );
  expect(out).toEqual([{ 'total.card.id': 'a' }, { 'total.card.id': 'b' }]);
});

test('a forwarded path may move into a field of that name, but may not change', async () => {
  const mapping = (fn) => through(PAYMENTS.slice(0, 2), (input) => input.map('m', fn, { forwards: ['card.id'] }));
  expect((await mapping(({ card }) => ({ 'card.id': card.id }))).state).toBe('done');
  expect((await mapping(() => ({ card: { id: 'z' } }))).error).toContain('forwards "card.id", but changed it');
});

test('a path with an empty name is refused, and a column whose name ends in dots is not', () => {
  const input = new Pipeline('p').source('in');
  const bad = "the path 'card..id' has an empty name";
  expect(() => input.distinct('a', { partitionBy: 'card..id' })).toThrow(bad);
  expect(() => input.join('b', input, { on: 'card..id', within: 1, combine: () => 1 })).toThrow(bad);
  expect(() => input.aggregate('c', { window: tumbling(1), fields: (a) => ({ n: a.sum('card..id') }) })).toThrow(bad);
  expect(() => new Pipeline('p').source('in', { eventTime: 'card..id' })).toThrow(bad);
  expect(() => input.distinct('d', { partitionBy: ['No.', 'Price..USD.'] })).not.toThrow();
});
