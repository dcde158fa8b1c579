import type { Stream } from 'shardline';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../dist/planner/config/parse.js';
import { forwardsHints } from '../../dist/planner/forwards-hints.js';
import { type Build, counts, graphFrom, keyed, planned, type Row, steps } from './planned.js';

const fn = (source: string) => new Function(`return ${source}`)();

/** Each hint as `step:fields ... > the steps that need no shuffle then`. */
function hints(build: Build, yaml = '', parallelism = 2): string[] {
  const graph = graphFrom(build);
  const config = parseConfig(yaml, { file: 'test.yaml', graph, env: {} });
  return forwardsHints(graph, config, planned(build, yaml, { parallelism, trustHelpers: true }), parallelism).map(
    (hint) => [...hint.steps.map((it) => `${it.name}:${it.forwards}`), '>', ...hint.joined].join(' '),
  );
}

type Middle = (s: Stream<Row>, source: string, forwards: 'a'[]) => unknown;
const process = (onRecord: string, forwards: 'a'[], onTimer?: string) => ({
  partitionBy: 'a' as const,
  forwards,
  init: () => 0,
  onRecord: fn(onRecord),
  onTimer: onTimer && fn(onTimer),
});
const MIDDLES: Record<string, Middle> = {
  map: (s, source, forwards) => s.map<Row>('m', fn(source), { forwards }),
  mapAsync: (s, source, forwards) => s.mapAsync<Row>('m', fn(source), { forwards }),
  flatMap: (s, source, forwards) => s.flatMap<Row>('m', fn(source), { forwards }),
  scan: (s, source, forwards) => s.scan('m', { ...keyed(['a'], forwards), step: fn(source) }),
  process: (s, source, forwards) => s.process<number, Row, 'a'>('m', process(source, forwards)),
  onTimer: (s, source, forwards) =>
    s.process<number, Row, 'a'>('m', process('(r, c) => c.setTimer(1)', forwards, source)),
};
const between =
  (kind: string, source: string, forwards: 'a'[] = []): Build =>
  (s) =>
    (MIDDLES[kind](s.distinct('d', { partitionBy: 'a' }), source, forwards) as Stream<Row>)
      .aggregate('w', counts('a'))
      .sink('out');

describe('a step between two with the same key', () => {
  test.each([
    ['map', '(r) => r'],
    ['map', '(r) => ({ ...r, x: f(r), ...(r.b && { y: 1 }) })'],
    ['map', "(r) => ({ ...other, a: r?.['a'] })"],
    ['map', '({ a, b }) => ({ a, b: b + 1 })'],
    ['map', '({ b, ...rest }) => rest'],
    ['map', '(r) => { const { a: id } = r; if (r.b) return { a: id }; const out = { ...r }; out.x = 1; return out; }'],
    ['mapAsync', 'async (r) => ({ ...r, x: await f(r.b) })'],
    ['flatMap', '(r) => (r.b ? [r, { a: r.a }] : [])'],
    ['flatMap', '(r) => r.tags.map((tag) => ({ a: r.a, tag })).filter(Boolean)'],
    ['flatMap', 'function* (r) { for (const x of r.list) yield { ...r, x }; }'],
    ['scan', '(n, r) => [n + 1, { ...r, n }]'],
    ['process', '(r, c) => { if (c.state++) c.emit({ a: r.a }); else c.emit({ ...c.key }); }'],
    ['onTimer', '(time, c) => c.emit({ a: c.key.a, time })'],
  ])('gets a hint that saves a hop: %s %s', (kind, source) => {
    expect(hints(between(kind, source))).toEqual(['m:a > w']);
    expect(planned(between(kind, source, ['a'])).hops.length).toBe(planned(between(kind, source)).hops.length - 1);
    expect(hints(between(kind, source, ['a']))).toEqual([]);
  });

  test.each([
    ['map', '(r) => ({ b: r.b })'],
    ['map', '(r) => ({ a: r.b })'],
    ['map', '(r) => ({ ...r, a: r.a + 1 })'],
    ['map', '(r) => ({ ...r, ...other })'],
    ['map', '(r) => ({ ...r, [r.name]: 1 })'],
    ['map', '(r) => ({ a: 0, ...r })'],
    ['map', '({ a = 0 }) => ({ a })'],
    ['map', '({ b: { a } }) => ({ a })'],
    ['map', '({ a, ...rest }) => rest'],
    ['map', '({ a }) => { a++; return { a }; }'],
    ['map', '(r) => { r.a = 1; return r; }'],
    ['map', '(r) => { Object.assign(r, other); return r; }'],
    ['map', '(r) => { const out = { ...r }; f(out); return out; }'],
    ['map', '(r) => { if (r.b) return r; }'],
    ['map', '(r) => (r.b ? r : other)'],
    ['map', '(r) => { const x = x; return x; }'],
    ['map', '(r) => f(r)'],
    ['flatMap', '(r) => r.items.map((r) => ({ a: r.a }))'],
    ['flatMap', '(r) => [r, ...r.items]'],
    ['scan', '(n, r) => [r, n]'],
    ['process', '(r, c) => { c.emit(r); f(c); }'],
    ['process', '(r, c) => r.items.forEach(c.emit)'],
    ['onTimer', '(time, c) => c.emit({ time })'],
  ])('gets none: %s %s', (kind, source) => expect(hints(between(kind, source))).toEqual([]));

  test('gets none where there is no shuffle to save', () => {
    const build = between('map', '(r) => r');
    expect(hints(build, '', 1)).toEqual([]);
    expect(hints(build, steps({ w: 'starts_segment: true' }))).toEqual([]);
  });
});

test('a hint names all the steps that one segment needs, and no others', () => {
  const copy = (row: Row) => ({ ...row });
  const build: Build = (s) =>
    s
      .map('early', copy)
      .scan('k', keyed(['a', 'b'], ['c']))
      .map('m', copy)
      .distinct('d', { partitionBy: ['a', 'b'] })
      .map('idle', copy)
      .scan('l', keyed(['c']))
      .distinct('e', { partitionBy: 'c' })
      .sink('out');
  expect(hints(build)).toEqual(['k:c,a,b m:a,b > d', 'l:c > e']);
});
