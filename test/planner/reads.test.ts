import { describe, expect, test } from 'vitest';
import { type Build, counts, keyed, planned, type Row, same } from './planned.js';

const readsOf = (build: Build) => planned(build, '', { target: 'threads' }).sources.at(-1)?.reads;
const scanning =
  (source: string): Build =>
  (s) =>
    s.scan('k', { ...keyed(['a'], ['ts']), step: new Function(`return ${source}`)() }).sink('out');

describe('the fields that a source must parse', () => {
  const reads = (source: string) => readsOf(scanning(source));

  test.each([
    ['(n) => [n, n]', []],
    ["(n, r) => [n + r.b, r['c'].toFixed(), r?.b]", ['b', 'c']],
    ['(n, { b, c: [first] = [] }) => [b, first]', ['b', 'c']],
    ['(n, r) => { const { b } = r; return [1].map((r) => r.other + b); }', ['b']],
  ])('are the time, the key and those that %s reads', (source, fields) => {
    expect(reads(source)).toEqual(['ts', 'a', ...fields]);
  });

  test.each([
    '(n, r) => [n, r]',
    '(n, r) => [n, { ...r }]',
    '(n, r) => [n, r[n]]',
    '(n, r) => [n, "b" in r]',
    '(n, r) => [n, r.get("b")]',
    '(n, r) => [n, r.constructor]',
    '(n, r) => { const alias = r; return [n, alias.b]; }',
    '(n, { b, ...rest }) => [b, rest]',
    '(...both) => both',
    '(n, r) => { r = { b: r.c }; return [n, r.b]; }',
    '(n, r, whole = r) => [n, whole]',
    'function (n) { return [n, arguments[1]]; }',
    '(n, r) => eval("[n, r]")',
    'Array.of',
  ])('are all of them for %s', (source) => expect(reads(source)).toBeUndefined());

  test('are not worked out on Lambda, where code changes in place', () => {
    expect(planned(scanning('(n, r) => [n, r.b]')).sources[0].reads).toBeUndefined();
  });

  test('follow a record through the steps that pass it on, and stop at a map', () => {
    const then =
      (last: (row: Row) => unknown): Build =>
      (s) =>
        s
          .filter('f', (row) => row.a > 0)
          .distinct('d', { partitionBy: 'b' })
          .map('m', last)
          .map('n', same)
          .sink('out');
    expect(readsOf(then((row) => row.c))).toEqual(['ts', 'a', 'b', 'c']);
    expect(readsOf(then(same))).toBeUndefined();
  });

  test('are all of them when any branch reaches a sink unchanged', () => {
    expect(
      readsOf((s) => {
        const { l, r } = s.route('pick', (row) => (row.a ? 'l' : 'r'), ['l', 'r']);
        l.map('m', (row) => row.b)
          .union('u', r)
          .sink('out');
      }),
    ).toBeUndefined();
  });

  test("include an aggregate's fields and whatever is used of its late records", () => {
    const late =
      (use: (row: Row) => unknown): Build =>
      (s) => {
        const rows = s.aggregate('w', { ...counts('a'), fields: (a) => ({ n: a.count(), top: a.max('c') }) });
        rows.union('u', rows.late.map('m', use)).sink('out');
      };
    expect(readsOf(late((row) => row.b))).toEqual(['ts', 'a', 'c', 'b']);
    expect(readsOf(late(same))).toBeUndefined();
  });

  test('are all of them for a source with parse', () => {
    const build: Build = (s, pipeline) => {
      s.sink('first');
      pipeline
        .source('raw', { parse: (raw) => raw as Row })
        .map('m', (row) => row.a)
        .sink('out');
    };
    expect(readsOf(build)).toBeUndefined();
  });
});
