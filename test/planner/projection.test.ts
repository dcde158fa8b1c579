import { Pipeline, type Stream } from 'shardline';
import { describe, expect, test } from 'vitest';
import { Topology } from '../../dist/engine/topology.js';
import { layoutOf } from '../../dist/functions/protocol/layout.js';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../dist/planner/config/config.js';
import type { Plan } from '../../dist/planner/plan.js';
import { makePlan } from '../../dist/planner/planner.js';
import { type Build, counts, graphFrom, keyed, planned, type Row, same, steps } from './planned.js';

const fn = (source: string) => new Function(`return ${source}`)();

/** Like `a b.c | out`: the paths, and then the steps that need the whole record. */
function shown({ sources: [{ projection }] }: Plan): string | undefined {
  if (!projection) return undefined;
  const { paths, wholeAt } = projection;
  return [...paths.map((path) => path.join('.')), ...(wholeAt.length > 0 ? ['|', ...wholeAt] : [])].join(' ');
}

const mapping =
  (source: string): Build =>
  (s) =>
    s.map('m', fn(source)).sink('out');

describe('the paths of a function', () => {
  test.each([
    ['(e) => 1', ''],
    ["(e) => [e.user.id, e.user?.name, e['geo'].lat]", 'user.id user.name geo.lat'],
    ['({ user: { id, geo: { lat = 0 } = {} } }) => [id, lat]', 'user.id user.geo.lat'],
    ['(e) => { const u = e.user; const { geo } = u; return [u.id, geo.lat]; }', 'user.geo.lat user.id'],
    ['(e) => [e.tags.length, e.items[0].sku, e.by[e.k].n]', 'tags.length items by k'],
    ['(e) => [e.a.b.trim(), (e.c.d?.trim)(), e.f.g`x`]', 'a.b c.d f'],
    ['(e) => [e.a.b, e.a, { ...e.c }, "x" in e.d, e.f.g === e.h]', 'a c d f.g h'],
    ['({ a: { b, ...rest } }) => [b, rest]', 'a'],
    ['(e) => { e.a.b.c = 1; delete e.d.f; const g = e.g.h; g.i[0]++; [e.j.k] = [1]; }', 'a d g j'],
    ['(e) => [e.a && e.a.id, e.b ? e.b.id : 0, e.c == null || e.c.id, (e.d ?? {}).id]', 'a.id b.id c.id d.id'],
    ['(e) => [e.a || e.a.id, e.b ? 1 : 0, !e.c.d]', 'a b c.d'],
    ['(e, undefined) => e.a === undefined || e.a.id', 'a'],
    ['(e) => [e.a.b.constructor.name, e.c.hasOwnProperty("x")]', 'a.b c'],
    ['(e) => e.a.b.c.d.e.f.g.h.i.j', 'a.b.c.d.e.f.g.h'],
  ])('%s are "%s"', (source, paths) => {
    for (const target of ['lambda', 'threads'] as const) {
      expect(shown(planned(mapping(source), '', { target }))).toBe(paths);
    }
  });

  test.each(['(e) => e', '(e) => e.toString', '(e) => e.get(1)', '(e) => e.tag`x`', '(e, k) => e[k]'])(
    '%s are unknown',
    (source) => expect(shown(planned(mapping(source), '', { target: 'threads' }))).toBeUndefined(),
  );
});

describe('a step that needs the whole record', () => {
  const filtered = (s: Stream<Row>) => s.filter('f', (row) => row.c > 0);

  test('gives its key, and hides the steps after it', () => {
    const build: Build = (s) =>
      s
        .scan('k', keyed(['a']))
        .map('m', (row) => row.b)
        .sink('out');
    expect(shown(planned(build))).toBe('a | k');
    expect(shown(planned(build, '', { parallelism: 1 }))).toBeUndefined();
  });

  test('pays after a step that can drop records, and not after a union', () => {
    expect(shown(planned((s) => filtered(s).sink('out'), '', { parallelism: 1 }))).toBe('c | out');
    expect(shown(planned((s) => s.sink('out')))).toBeUndefined();
    expect(shown(planned((s) => filtered(s).union('u', s).sink('out')))).toBeUndefined();
  });

  test('pays for late records', () => {
    const build: Build = (s) => {
      const rows = s.aggregate('w', counts('a'));
      rows.sink('out');
      rows.late.sink('late');
    };
    expect(shown(planned(build))).toBe('a | late');
  });

  test('leaves in the key of a later step that routes its hop', () => {
    const build: Build = (s) => s.filter('f', same).aggregate('w', counts('b')).sink('out');
    expect(shown(planned(build, steps({ f: 'starts_segment: true' })))).toBe('b | f');
  });

  test('gives the key of its own side of a join', () => {
    const plan = planned((s, pipeline) => {
      const other = pipeline.source<Row>('other', { eventTime: 'ts' });
      s.join('j', other, { on: { left: 'a', right: 'b' }, within: '1s', combine: same }).sink('out');
    });
    expect(plan.sources.map((it) => it.projection?.paths)).toEqual([[['a']], [['b']]]);
  });

  test('rules out a projection if a step before it changes the record', () => {
    expect(shown(planned((s) => s.filter('f', fn('(e) => (e.a = e.b)')).sink('out')))).toBeUndefined();
  });
});

describe("a source's own functions", () => {
  const from = (options: object, then: (s: Stream<Row>) => Stream<unknown> = (s) => s.map('m', (row) => row.a)) => {
    const pipeline = new Pipeline('test');
    then(pipeline.source<Row>('in', options)).sink('out');
    return shown(makePlan(graphOf(pipeline), DEFAULT_CONFIG, { target: 'threads' }));
  };

  test('add what an eventTime function reads, but not a field that it names', () => {
    expect(from({ eventTime: 'ts' })).toBe('a');
    expect(from({ eventTime: 'a' })).toBe('a');
    expect(from({ eventTime: fn('(e) => Date.parse(e.meta.at)') })).toBe('meta.at a');
    expect(from({ eventTime: fn('(e) => Number(e)') })).toBeUndefined();
  });

  test('add nothing with parse or schema, which allow no step to need the whole record', () => {
    const schema = { '~standard': { version: 1, vendor: 'test', validate: (value: unknown) => ({ value }) } };
    for (const options of [{ parse: same }, { schema }]) {
      expect(from({ ...options, eventTime: fn('(e) => Number(e)') })).toBe('a');
      expect(from(options, (s) => s.filter('f', (row) => row.a > 0))).toBeUndefined();
    }
  });

  test('rule out a projection if parse keeps hidden state', () => {
    let count = 0;
    const next = () => ++count;
    expect(from({ parse: () => ({ a: ++count }) })).toBeUndefined();
    expect(from({ parse: () => ({ a: next() }) })).toBeUndefined();
    expect(from({ parse: () => ({ a: count }) }, (s) => s.map('m', () => ++count))).toBeUndefined();
  });
});

test('code that reads other paths has the same id and stores the same layout', () => {
  const [one, other] = ['(e) => e.a.b', '(e) => e.c']
    .map(mapping)
    .map((it) => new Topology(graphFrom(it), planned(it)));
  expect(one.plan.sources).not.toEqual(other.plan.sources);
  expect(JSON.stringify(layoutOf(one))).toBe(JSON.stringify(layoutOf(other)));
});
