import { countWindow, session, sliding, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { runTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { chain, timed } from './harness.js';

const random = new Random(1);
const times = (length, make) => Array.from({ length }, (_, n) => make(n));

/** One row of all the values. */
async function rowOf(values, fields) {
  const pipeline = chain((s) => s.flatMap('all', () => values).aggregate('w', { window: countWindow(1e9), fields }));
  const { outputs } = await run(pipeline, { inputs: { in: { records: [0] } }, sequential: true }).wait();
  return JSON.parse(outputs.out);
}

describe('percentile', () => {
  const sign = () => random.pick([1, -1]);
  test.each([
    ['latencies', () => Math.exp(10 * random.next())],
    ['zeros and both signs', () => random.int(-3, 3) * random.next()],
    ['every size', () => sign() * 10 ** (630 * random.next() - 322)],
    ['the tiniest', () => Number.MIN_VALUE * random.int(-2000, 2000)],
    [
      'the largest',
      () => sign() * Math.min(random.pick([Infinity, Number.MAX_VALUE]), 1e308 * (1.7 + random.next() / 5)),
    ],
    ['bigints', () => BigInt(random.int(-999, 999)) ** 9n],
  ])('is within 1%% of the nearest rank for %s', async (_, draw) => {
    const values = times(1000, draw);
    const tenths = [0, 1, 11, 999, 1000, ...times(39, (n) => 25 * (n + 1))];
    const fields = (a) => Object.fromEntries(tenths.map((p) => [`p${p}`, a.percentile((v) => v, p / 10)]));
    const pipeline = chain((s) => s.aggregate('w', { window: countWindow(1000), fields }));
    const [row] = (await runTest(pipeline, { in: values }, { repeat: false })).outputs.out;
    const sorted = Float64Array.from(values, Number).sort();
    for (const p of tenths) {
      const [found, exact] = [row[`p${p}`], sorted[Math.max(0, p - 1)]];
      if (found !== exact) expect(Math.abs(found / exact - 1), `p${p / 10}`).toBeLessThan(0.01);
    }
  });

  test('is exact for few values, and null for none', async () => {
    const fields = (a) => ({ p7: a.percentile((v) => v, 7), none: a.percentile(() => null, 50) });
    expect(await rowOf([null, ...times(100, (n) => 1100.1 - n)], fields)).toEqual({ p7: 1100.1 - 93, none: null });
  });
});

describe('approxDistinct', () => {
  const distinct = (a) => ({ n: a.approxDistinct((v) => v) });

  test('tells values apart as countDistinct does, and skips null', async () => {
    const values = [1, '1', 1n, 0, -0, NaN, NaN, true, 'true', { a: 1 }, { a: 1 }, '{"a":1}', new Date(1), '', null];
    expect(await rowOf(values, distinct)).toEqual({ n: 11 });
  });

  test('is exact for 1,024 values', async () => {
    expect(
      await rowOf(
        times(3000, (n) => n % 1024),
        distinct,
      ),
    ).toEqual({ n: 1024 });
  });

  // Hashes are stored, so a change to these figures means that saved sketches would count values twice.
  test.each([
    [2000, [1981, 2002, 1991, 1995]],
    [45_000, [45_059, 45_103, 45_173, 45_138]],
  ])('estimates %i values the same way everywhere', async (count, pinned) => {
    const makers = [(n) => n, (n) => n / 7, (n) => `user-${n}`, (n) => BigInt(n)];
    const fields = (a) => ({ ...makers.map((make) => a.approxDistinct(make)) });
    const found = Object.values(await rowOf(times(count, Number), fields));
    for (const estimate of found) expect(Math.abs(estimate / count - 1)).toBeLessThan(0.025);
    expect(found).toEqual(pinned);
  });
});

test('sessions that are bridged give what one window of the same records gives', async () => {
  // Four sessions, two of them beyond the exact sizes, are bridged by the last three records.
  const starts = [...times(3000, () => random.pick([0, 32])), ...times(30, () => random.pick([16, 48])), 8, 40, 24];
  const records = starts.map((t, id) => ({ t, id, v: random.int(0, 500) }));
  const fields = (a) => ({
    odd: a.count((r) => r.v % 2),
    p90: a.percentile('v', 90),
    ids: a.approxDistinct('id'),
    top: a.top(20, 'v'),
  });
  const withLog = (a) => ({ ...fields(a), sum: a.sum('v') });
  const rowsOf = async (window, fields) => {
    const pipeline = chain((s) => s.aggregate('w', { window, fields }), { eventTime: 't', lateness: 100 });
    return (await runTest(pipeline, { in: records }, { repeat: false })).outputs.out;
  };
  const whole = await rowsOf(tumbling(58), withLog);
  expect(whole).toMatchObject([
    { odd: records.filter((r) => r.v % 2).length, top: records.toSorted((a, b) => b.v - a.v).slice(0, 20) },
  ]);
  expect(await rowsOf(session(10), withLog)).toEqual(whole);
  expect(await rowsOf(session(10), fields)).toEqual([{ ...whole[0], sum: undefined }]);
});

test('top skips null, compares bigints with numbers, and gives ties by arrival', async () => {
  const records = [2, null, '2', 3, 2].map((v, t) => ({ t, v }));
  const rank = ({ v }) => (typeof v === 'string' ? BigInt(v) : v);
  const { out } = await timed(records, (s) =>
    s.aggregate('w', { window: sliding(8, 4), fields: (a) => ({ top: a.top(3, rank) }) }),
  );
  expect(out.map(({ top }) => top.map(({ t }) => t))).toEqual([[3, 0, 2], [3, 0, 2], [4]]);
});

test.each([
  [(a) => a.percentile(({ v }) => (v === 1 ? Number.NaN : v), 50), 'percentile needs numbers, but was given NaN'],
  [(a) => a.percentile(({ v }) => (v === 1 ? 10n ** 400n : v), 50), 'a bigint too large'],
  [(a) => a.top(1, ({ v }) => (v === 1 ? 'one' : v)), 'top needs numbers, but was given a string'],
  [(a) => a.count(({ v }) => v === 1 && v.no.such), 'such'],
])('a record that field %# cannot take is a dead letter, and adds to no field', async (field, reason) => {
  const records = [0, 1, 2].map((v) => ({ t: 0, v }));
  const fields = (a) => ({ n: a.approxDistinct('v'), field: field(a) });
  const { out, dead } = await timed(records, (s) => s.aggregate('w', { window: session(5), fields }));
  expect(out).toMatchObject([{ n: 2 }]);
  expect(dead).toMatchObject([{ record: records[1], reason: expect.stringContaining(reason) }]);
});

test.each([
  [(a) => a.count('v'), 'a.count() takes nothing, or a function'],
  [(a) => a.percentile('v', 101), 'a number from 0 to 100'],
  [(a) => a.percentile(95, 'v'), 'a number from 0 to 100'],
  [(a) => a.top(0, 'v'), 'a whole number of records'],
  [(a) => a.top(3), 'a.top() takes a field name or a function'],
  [(a) => a.approxDistinct(), 'a.approxDistinct() takes a field name or a function'],
])('bad field %# is refused when the pipeline loads', (field, problem) => {
  const options = { window: tumbling(5), fields: (a) => ({ x: field(a) }) };
  expect(() => chain((s) => s.aggregate('w', options))).toThrow(problem);
});
