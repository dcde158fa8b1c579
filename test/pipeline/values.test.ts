import { inspect } from 'node:util';
import { countWindow, type Stream } from 'shardline';
import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { chain, runBothWays, through } from './harness.js';

describe('values', () => {
  const VALUES = [
    ...[undefined, Number.NaN, Infinity, -Infinity, -0, 2n ** 70n, new Date(5), new Uint8Array([0, 255]), '\ud800'],
    ...[new Map<unknown, unknown>([[1n, new Set([undefined])]]), [undefined, null], { absent: undefined }],
    JSON.parse('{"__proto__":1,"toJSON":2,"$":3}'),
  ];

  test('every kind survives hops and state unchanged', async () => {
    const show = (value: unknown) => inspect(value, { depth: null });
    const { out } = await through(
      VALUES.map((value, a) => ({ a, b: a % 3, value })),
      (s) =>
        s
          .scan('by-a', { partitionBy: 'a', init: (): unknown => 0, step: (_, r) => [r.value, r] })
          .distinct('by-b', { partitionBy: ['b', 'a'] })
          .batch('held', { size: 99 })
          .flatMap('show', (rows) => rows.map((r) => show(r.value))),
    );
    expect(out).toEqual(VALUES.map(show));
  });

  class Money {
    cents = 1;
  }
  const OTHERS = {
    'a class instance': () => new Money(),
    'a function': () => () => 1,
    'a RegExp': () => /a/,
    'a symbol': () => Symbol(),
  };

  test.each(Object.entries(OTHERS))('%s that must cross a hop fails the run, naming the step', async (_, make) => {
    const pipeline = chain<{ k: number }, unknown>((s) =>
      s.map('maker', (r) => ({ k: r.k, inner: [make()] })).distinct('keyed', { partitionBy: 'k' }),
    );
    const { state, error, outputs } = await run(pipeline, {
      inputs: { in: { records: [{ k: 1 }] } },
      parallelism: 2,
    }).wait();
    expect({ state, outputs }).toEqual({ state: 'failed', outputs: { out: '' } });
    expect(error?.message).toContain('"maker"');
  });

  test('an instance that a stateful step emits fails the run, naming the step', async () => {
    const { state, error } = await through([1], (s) =>
      s.scan('maker', { init: () => 0, step: (n) => [n, new Money()] }),
    );
    expect(state).toBe('failed');
    expect(error).toMatch(/"maker".*Money/s);
  });

  test('what a stateful step emits is as if copied at that moment', async () => {
    const { out } = await through([1, 2, 3], (s) =>
      s
        .scan('so-far', {
          init: (): number[] => [],
          step(list, n) {
            list.push(n);
            return [list, { list }];
          },
        })
        .batch('held', { size: 3 }),
    );
    expect(out).toEqual([[{ list: [1] }, { list: [1, 2] }, { list: [1, 2, 3] }]]);
  });

  test('an emit is not affected by what the same call does next', async () => {
    const { out } = await through([1], (s) =>
      s.process('twice', {
        init: () => ({ n: 0 }),
        onRecord(_, c) {
          for (c.state.n = 1; c.state.n < 3; c.state.n++) c.emit(c.state);
        },
      }),
    );
    expect(out).toEqual([{ n: 1 }, { n: 2 }]);
  });
});

describe('keys', () => {
  type Row = Record<string, unknown>;
  const counting = (partitionBy: string | string[]) => (s: Stream<Row>) =>
    s.scan('count', { partitionBy, init: () => 0, step: (n) => [n + 1, n + 1] });
  const countsOf = async (...keys: unknown[]) =>
    (
      await through<Row, number>(
        keys.map((k) => ({ k })),
        counting('k'),
      )
    ).out;

  test('are equal when type and value are', async () => {
    expect(await countsOf(1, '1', true, 'true', new Date(1), null, 'null', '', 1n)).toEqual(Array(9).fill(1));
    expect(await countsOf(0, -0, new Date(7), new Date(7), Number.NaN, Number.NaN, 5n, 5n)).toEqual([
      1, 2, 1, 2, 1, 2, 1, 2,
    ]);
  });

  test('of several fields do not run together', async () => {
    const pairs = [
      ['a,b', 'c'],
      ['a', 'b,c'],
      ['a', 'bc'],
      ['ab', 'c'],
      [1, 2],
      ['1', 2],
      ['a', 'bc'],
    ];
    const { out } = await through<Row, number>(
      pairs.map(([a, b]) => ({ a, b })),
      counting(['a', 'b']),
    );
    expect(out).toEqual([1, 1, 1, 1, 1, 1, 2]);
  });

  test('"a", missing, null, "" and 300 characters are four keys, and an object is a dead letter', async () => {
    const long = 'k'.repeat(300);
    const { out, dead } = await through<Row, unknown>(
      [{ k: 'a' }, {}, { k: null }, { k: '' }, { k: { x: 1 } }, { k: long }],
      (s) => s.aggregate('count', { partitionBy: 'k', window: countWindow(9), fields: (a) => ({ n: a.count() }) }),
    );
    expect(out).toEqual([
      { k: 'a', n: 1 },
      { k: null, n: 2 },
      { k: '', n: 1 },
      { k: long, n: 1 },
    ]);
    expect(dead).toMatchObject([{ step: 'count', code: 'key', record: { k: { x: 1 } } }]);
  });

  test('an array, a Map, a Set or bytes as a key is a dead letter', async () => {
    const records = [[1], new Map(), new Set(), new Uint8Array(1)].map((k) => ({ k }));
    const { out, dead } = await through<Row, number>(records, counting('k'));
    expect({ out, codes: dead.map((letter) => letter.code) }).toEqual({ out: [], codes: Array(4).fill('key') });
  });

  test('a missing field named like a method of every object is null', async () => {
    expect((await through<Row, number>([{}, { constructor: null }], counting('constructor'))).out).toEqual([1, 2]);
  });

  test('a JSON integer beyond 2^53 is a bigint, unless it has a fraction or an exponent', async () => {
    const literals = [
      '9007199254740993',
      '9007199254740995',
      '-9007199254740993',
      '9007199254740991',
      '9007199254740993.0',
      '1e20',
    ];
    const dir = project({ 'in.jsonl': literals.map((literal) => `{"k":${literal}}\n`).join('') });
    const pipeline = chain<Row, string>((s) =>
      s.distinct('once', { partitionBy: 'k' }).map('show', (r) => `${typeof r.k} ${r.k}`),
    );
    expect((await runBothWays(pipeline, { in: `${dir}/in.jsonl` })).out).toEqual([
      ...['bigint 9007199254740993', 'bigint 9007199254740995', 'bigint -9007199254740993'],
      ...['number 9007199254740991', 'number 9007199254740992', 'number 100000000000000000000'],
    ]);
  });
});

test('outputs are JSON, with a bigint as digits, a Map as pairs, a Set as an array and bytes as base64', async () => {
  const record = { big: 2n ** 64n, map: new Map([['a', 1n]]), set: new Set([1]), bytes: new Uint8Array([104, 105]) };
  const { text } = await through([{ ...record, date: new Date(0), nan: Number.NaN, gone: undefined }], (s) => s);
  expect(text.out).toBe(
    '{"big":18446744073709551616,"map":[["a",1]],"set":[1],"bytes":"aGk=","date":"1970-01-01T00:00:00.000Z","nan":null}\n',
  );
});
