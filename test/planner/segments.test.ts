import { describe, expect, test } from 'vitest';
import { type Build, counts, keyed, outline, planned, type Row, reasons, same, steps } from './planned.js';

const SPLIT = 'in | shards | 1';
const MERGE = 'out | single | 1';
const workers = (build: Build, yaml = '') => outline(planned(build, yaml)).slice(1, -1);

describe('state decides what is replicated', () => {
  test('a keyed window and the filter after it share a hashed segment', () => {
    const plan = planned((s) => s.aggregate('sums', counts('a')).filter('over', same).sink('out'));
    expect(outline(plan)).toEqual([SPLIT, 'sums over | hash a | 2', MERGE]);
    expect(plan.segments.map((segment) => segment.parallel)).toEqual([true, true, false]);
  });

  test('stateless steps get lanes of their own only when the source has fewer shards', () => {
    const build: Build = (s) => s.map('m', same).sink('out');
    expect(outline(planned(build))).toEqual([SPLIT, 'm | round-robin | 2', MERGE]);
    expect(outline(planned(build, steps({ in: 'parallelism: 3' })))).toEqual(['in m | shards | 3', MERGE]);
    expect(outline(planned(build, '', { target: 'threads', cores: 6 }))).toEqual(['in m | shards | 6', MERGE]);
  });

  test('stateless steps before a keyed one run in the split', () => {
    const plan = planned((s) =>
      s
        .map('m', same)
        .scan('k', keyed(['a']))
        .sink('out'),
    );
    expect(outline(plan)).toEqual(['in m | shards | 1', 'k | hash a | 2', MERGE]);
  });

  test('global state has one lane, and the steps after it are replicated again', () => {
    const plan = planned((s) => s.scan('g', keyed([])).map('m', same).sink('out'));
    expect(outline(plan)).toEqual([SPLIT, 'g | single | 1', 'm | round-robin | 2', MERGE]);
    expect(reasons(plan)).toContain('"g" runs in one lane because it has one global state');
  });

  test('global steps that only feed sinks run in the merge', () => {
    const plan = planned((s) => s.scan('g', keyed([])).batch('b', { size: 2 }).sink('out'));
    expect(outline(plan)).toEqual([SPLIT, 'g b out | single | 1']);
  });
});

describe('keys decide where records are shuffled', () => {
  test('keys that intersect share a segment, routed by the intersection', () => {
    const plan = planned((s) =>
      s
        .scan('x', keyed(['a', 'b'], ['b']))
        .scan('y', keyed(['b', 'c']))
        .sink('out'),
    );
    expect(outline(plan)[1]).toBe('x y | hash b | 2');
    expect(plan.steps.map((step) => step.routedBy)).toEqual([[], ['b'], ['b'], []]);
  });

  test('keys that do not intersect are joined by a shuffle with no funnel', () => {
    const plan = planned((s) =>
      s
        .scan('x', keyed(['a'], ['a', 'b']))
        .scan('y', keyed(['b']))
        .sink('out'),
    );
    expect(outline(plan)).toEqual([SPLIT, 'x | hash a | 2', 'y | hash b | 2', MERGE]);
    expect(reasons(plan)).toContain('its key (b) shares no field with the key before it (a)');
  });

  test('a step that does not forward the key forces a shuffle, and the plan suggests forwards', () => {
    const through =
      (forwards: 'a'[]): Build =>
      (s) =>
        s
          .scan('x', keyed(['a'], ['a']))
          .map('m', same, { forwards })
          .scan('y', keyed(['a']))
          .sink('out');
    expect(workers(through(['a']))).toEqual(['x m y | hash a | 2']);
    expect(workers(through([]))).toEqual(['x m | hash a | 2', 'y | hash a | 2']);
    expect(reasons(planned(through([])))).toContain('list it in forwards');
  });

  test('three keys share a segment only while one field is common to all', () => {
    const all: (keyof Row)[] = ['a', 'b', 'c'];
    expect(
      workers((s) =>
        s
          .scan('x', keyed(['a', 'b'], all))
          .scan('y', keyed(['b', 'c'], all))
          .scan('z', keyed(['c', 'a']))
          .sink('out'),
      ),
    ).toEqual(['x y | hash b | 2', 'z | hash c a | 2']);
  });

  test('a window forwards its key, and so do distinct and filter', () => {
    expect(
      workers((s) =>
        s
          .distinct('d', { partitionBy: ['a', 'b'] })
          .filter('f', same)
          .aggregate('w', counts('a', 'c'))
          .distinct('e', { partitionBy: 'a' })
          .sink('out'),
      ),
    ).toEqual(['d f w e | hash a | 2']);
  });

  test('late records keep the lane of their window', () => {
    const plan = planned((s) => {
      const rows = s.aggregate('w', counts('a'));
      rows.union('u', rows.late.scan('k', keyed(['a']))).sink('out');
    });
    expect(outline(plan)).toEqual([SPLIT, 'w k | hash a | 2', 'u out | single | 1']);
  });

  test('a stateless segment becomes hashed when the key passes through it', () => {
    const cut = steps({ m: 'starts_segment: true' });
    const through =
      (forwards: 'a'[]): Build =>
      (s) =>
        s
          .map('m', same, { forwards })
          .scan('k', keyed(['a']))
          .sink('out');
    expect(workers(through(['a']), cut)).toEqual(['m k | hash a | 2']);
    expect(workers(through([]), cut)).toEqual(['m | round-robin | 2', 'k | hash a | 2']);
  });
});

describe('branches, fan-in and joins', () => {
  test('branches that meet again stay in their segment', () => {
    expect(
      workers((s) => {
        const { l, r } = s.scan('x', keyed(['a'], ['a'])).route('pick', () => 'l', ['l', 'r']);
        l.union('u', r.map('m', same, { forwards: ['a'] }))
          .scan('y', keyed(['a']))
          .sink('out');
      }),
    ).toEqual(['x pick m u y | hash a | 2']);
  });

  test('a key must come through every branch of a union', () => {
    expect(
      workers((s) => {
        const x = s.scan('x', keyed(['a'], ['a']));
        x.union('u', x.map('m', same))
          .scan('y', keyed(['a']))
          .sink('out');
      }),
    ).toEqual(['x m u | hash a | 2', 'y | hash a | 2']);
  });

  test('each side of a join is hashed by its own field names', () => {
    const plan = planned((s, pipeline) => {
      const other = pipeline.source<Row>('other', { eventTime: 'ts' });
      s.join('j', other, { on: { left: ['a', 'b'], right: ['c', 'a'] }, within: '1s', combine: same }).sink('out');
    });
    expect(outline(plan)).toEqual([SPLIT, 'other | shards | 1', 'j | hash a b | 2', MERGE]);
    expect(plan.hops.slice(0, 2).map((hop) => hop.partitionBy)).toEqual([
      ['a', 'b'],
      ['c', 'a'],
    ]);
  });

  test('a stream joined to itself is shuffled unless both sides use the routing field', () => {
    const on =
      (right: 'a' | 'b'): Build =>
      (s) => {
        const x = s.scan('x', keyed(['a'], ['a', 'b']));
        x.join('j', x, { on: { left: 'a', right }, within: '1s', combine: same }).sink('out');
      };
    expect(workers(on('a'))).toEqual(['x j | hash a | 2']);
    expect(workers(on('b'))).toEqual(['x | hash a | 2', 'j | hash a | 2']);
  });
});

describe('ordering', () => {
  test.each<[string, Build]>([
    ['round-robin', (s) => s.flatMap('x', (row) => [row]).sink('out')],
    [
      'seqno',
      (s) =>
        s
          .scan('x', keyed(['a']))
          .map('m', same)
          .sink('out'),
    ],
    [
      'seqno+pulses',
      (s) =>
        s
          .scan('x', keyed(['a']))
          .filter('f', same)
          .sink('out'),
    ],
    [
      'relaxed-seqno+pulses',
      (s) =>
        s
          .scan('x', keyed(['a']))
          .flatMap('f', (row) => [row])
          .sink('out'),
    ],
    ['relaxed-seqno+pulses', (s) => s.aggregate('x', counts('a')).sink('out')],
  ])('the cheapest that is safe is chosen: %s', (ordering, build) => {
    expect(planned(build).segments[1].ordering).toBe(ordering);
  });

  test('with ordering none there is no merge, and sinks run in each lane', () => {
    const plan = planned((s) => s.scan('k', keyed(['a'])).sink('out'), 'pipeline: { ordering: none }');
    expect(outline(plan)).toEqual([SPLIT, 'k out | hash a | 2']);
  });

  test('with ordering none a cut before a sink still keeps each key in one lane', () => {
    const yaml = steps({ out: 'starts_segment: true' }, 'ordering: none');
    const last = (forwards: 'a'[]) => outline(planned((s) => s.scan('k', keyed(['a'], forwards)).sink('out'), yaml))[2];
    expect(last(['a'])).toBe('out | hash a | 2');
    expect(last([])).toBe('out | single | 1');
  });
});

describe('collapsing', () => {
  const build: Build = (s) => s.scan('k', keyed(['a'])).sink('out');

  test('a plan collapses exactly when every segment has one lane', () => {
    expect(planned(build, '', { parallelism: 1 }).collapsed).toBe(true);
    expect(planned(build, steps({ in: 'parallelism: 2' }), { parallelism: 1 }).collapsed).toBe(false);
    expect(planned(build).collapsed).toBe(false);
  });

  test('on Lambda, user code is committed before a forEach sees its result', () => {
    const calling: Build = (s) => s.scan('g', keyed([])).forEach('call', same);
    const plan = planned(calling, '', { parallelism: 1 });
    expect([plan.collapsed, outline(plan)]).toEqual([false, [SPLIT, 'g | single | 1', 'call | single | 1']]);
    expect(plan.notes.join()).toContain('stored before forEach');
    expect(planned(calling, '', { parallelism: 1, target: 'threads' }).collapsed).toBe(true);
    expect(planned(calling, 'pipeline: { delivery: at_most_once }', { parallelism: 1 }).collapsed).toBe(true);
  });
});

describe('identity', () => {
  const build: Build = (s) => s.scan('k', keyed(['a'])).sink('out');
  const { id } = planned(build);

  test('new code, batching, env and input shards keep the id', () => {
    const edited: Build = (s) => s.scan('k', { ...keyed(['a']), init: () => 5 }).sink('out');
    const yaml = steps({ in: 'parallelism: 4' }, 'parallelism: { multi_process: { batch_time: 5 } }', 'on_error: fail');
    expect(planned(edited, `${yaml}\nenv: { A: b }`).id).toBe(id);
  });

  test('a new key, step or parallelism changes it', () => {
    const others = [
      planned((s) => s.scan('k', keyed(['b'])).sink('out')),
      planned((s) =>
        s
          .map('m', same)
          .scan('k', keyed(['a']))
          .sink('out'),
      ),
      planned(build, '', { parallelism: 3 }),
    ];
    expect(new Set([id, ...others.map((plan) => plan.id)]).size).toBe(4);
  });

  test('a step named like a stage does not take its name', () => {
    const plan = planned((s) =>
      s
        .scan('merge', keyed(['a']))
        .scan('split', keyed(['b']))
        .sink('out'),
    );
    expect(plan.segments.map((segment) => segment.name)).toEqual(['in', 'merge-step', 'split-step', 'merge']);
  });
});
