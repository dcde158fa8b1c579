import { describe, expect, test } from 'vitest';
import { type Build, keyed, outline, planned, same, steps } from './planned.js';

const chain: Build = (s) =>
  s
    .scan('k', keyed(['a'], ['a']))
    .map('m', same)
    .filter('f', same)
    .sink('out');
const ranked: Build = (s) => s.scan('rank', keyed([])).map('m', same).sink('out');
const workers = (build: Build, yaml: string) => outline(planned(build, yaml)).slice(1, -1);

describe('cutting and narrowing', () => {
  test('starts_segment cuts, later steps chain, and parallelism is absolute', () => {
    const yaml = steps({ k: 'parallelism: 8', m: 'starts_segment: True' }, 'parallelism: 3');
    expect(workers(chain, yaml)).toEqual(['k | hash a | 8', 'm f | round-robin | 3']);
  });

  test('a parallelism sets the whole segment, and a different one cuts it', () => {
    expect(workers(chain, steps({ m: 'parallelism: 5' }))).toEqual(['k m f | hash a | 5']);
    expect(workers(chain, steps({ k: 'parallelism: 1', f: 'parallelism: { threads: 5 }' }))).toEqual([
      'k m | hash a | 1',
      'f | round-robin | 5',
    ]);
  });

  test('steps chain to a one-lane segment that the config started, unless they ask for lanes', () => {
    expect(workers(ranked, steps({ rank: 'starts_segment: true' }))).toEqual(['rank m | single | 1']);
    expect(workers(ranked, steps({ rank: 'starts_segment: true', m: 'parallelism: 4' }))).toEqual([
      'rank | single | 1',
      'm | round-robin | 4',
    ]);
  });

  test("the flag replaces the pipeline's parallelism but not a step's own", () => {
    const yaml = steps({ k: 'parallelism: 8', m: 'starts_segment: true' }, 'parallelism: 3');
    expect(planned(chain, yaml, { parallelism: 5 }).segments.map((it) => it.parallelism)).toEqual([1, 8, 5, 1]);
  });

  test('widening an unsafe step is an error with the line and the reason', () => {
    expect(() => planned(ranked, steps({ m: 'on_error: skip', rank: 'parallelism: 8' }))).toThrow(
      'test.yaml:5: step "rank" cannot run at parallelism 8: it has one global state.\n' +
        'Give it a partitionBy, or remove its parallelism.',
    );
    expect(() => planned(chain, steps({ out: 'parallelism: 2' }))).toThrow(/"out" cannot run.*\nSet ordering: none/);
    const last: Build = (s) => s.batch('all', { size: 5 }).sink('out');
    expect(() => planned(last, steps({ all: 'parallelism: 2' }))).toThrow('records of every key');
  });

  test('more lanes than key groups are refused', () => {
    expect(() => planned(chain, '', { parallelism: 1025 })).toThrow('from 1 to 1024');
  });
});

describe('a parallelism on an S3 sink', () => {
  const wide = { out: 'type: s3, parallelism: 4' };

  test('gives the merge that many lanes on Lambda, and one on threads', () => {
    expect(outline(planned(chain, steps(wide))).at(-1)).toBe('out | turns | 4');
    const onThreads = planned(chain, steps(wide), { target: 'threads' });
    expect(outline(onThreads).at(-1)).toBe('out | single | 1');
    expect(onThreads.notes).toEqual(['test.yaml:4: on threads the merge has one lane.']);
  });

  test('moves global steps and broadcast unions out of the merge', () => {
    const last: Build = (s) => s.scan('rank', keyed([])).sink('out');
    expect(outline(planned(last, steps(wide))).slice(1)).toEqual(['rank | single | 1', 'out | turns | 4']);
    const twice: Build = (s) => {
      const both = s.scan('x', keyed(['a'])).union('both', s.scan('y', keyed(['b'])));
      both.sink('out');
      both.sink('copy');
    };
    const yaml = steps({ ...wide, copy: 'type: s3' });
    expect(outline(planned(twice, yaml)).slice(-2)).toEqual(['both | round-robin | 2', 'out copy | turns | 4']);
  });

  test.each(['threads', 'lambda'] as const)('is refused on %s when the merge must run anything else', (target) => {
    const refusal = (other: string) => `step "out" cannot run at parallelism 4: "${other}" runs in the merge too`;
    const alerting: Build = (s) => [s.sink('out'), s.sink('alerts')];
    expect(() => planned(alerting, steps(wide), { target })).toThrow(refusal('alerts'));
    const tied = steps({ out: `${wide.out}, colocate: t`, f: 'colocate: t' });
    expect(() => planned(chain, tied, { target })).toThrow(refusal('f'));
  });
});

describe('settings that a target cannot honour', () => {
  const yaml = steps({ k: 'parallelism: { multi_process: { processes: 8, batch_size: 50000, batch_time: 2.5 } }' });

  test('Lambda gets whole seconds and its largest batch, and the plan says so', () => {
    const plan = planned(chain, yaml);
    expect(plan.segments[1]).toMatchObject({ parallelism: 8, batchSize: 10_000, batchTimeMs: 2000 });
    expect(plan.notes).toEqual([
      expect.stringMatching(/^test.yaml:4: .* 10000 records, so 50000/),
      expect.stringMatching(/^test.yaml:4: .* batch_time 2.5 becomes 2\./),
    ]);
  });

  test('threads batch only at the source, and the plan says so', () => {
    expect(planned(chain, yaml, { target: 'threads' }).notes).toEqual([
      expect.stringContaining('batch_time becomes 0'),
      expect.stringContaining("source's batches"),
    ]);
  });

  test('pipeline-wide batching reaches every segment and is noted once', () => {
    const plan = planned(chain, 'pipeline: { parallelism: { multi_process: { batch_time: 5.5 } } }');
    expect(plan.segments.map((segment) => segment.batchTimeMs)).toEqual([5000, 5000, 5000]);
    expect(plan.notes).toHaveLength(1);
  });
});

describe('colocate', () => {
  const twoKeys: Build = (s) =>
    s
      .scan('x', keyed(['a']))
      .map('m', same)
      .scan('y', keyed(['b']))
      .map('n', same)
      .sink('out');
  const tag = 'colocate: t';

  test('it draws a stateless step out of the split to its keyed mate', () => {
    const build: Build = (s) =>
      s
        .filter('f', same)
        .scan('k', keyed(['a']))
        .sink('out');
    expect(workers(build, steps({ f: tag, k: tag }))).toEqual(['f k | hash a | 2']);
  });

  test('steps with no common key share one lane, with whatever lies between them', () => {
    expect(workers(twoKeys, steps({ x: tag, y: tag }))).toEqual(['x m y | single | 1', 'n | round-robin | 2']);
    expect(() => planned(twoKeys, steps({ x: tag, y: `${tag}, parallelism: 4` }))).toThrow(/test.yaml:5: .*no one key/);
  });

  test('steps on separate branches share a segment and their common key', () => {
    const build: Build = (s) =>
      s
        .scan('x', keyed(['a', 'b']))
        .union('u', s.scan('y', keyed(['b'])))
        .sink('out');
    expect(workers(build, steps({ x: tag, y: tag }))).toEqual(['x y | hash b | 2']);
  });

  test('a step colocated with a sink runs in the merge', () => {
    expect(outline(planned(twoKeys, steps({ y: tag, out: tag }))).at(-1)).toBe('y n out | single | 1');
  });

  test.each([
    [{ x: tag, m: 'starts_segment: true', y: tag }, '"m" has starts_segment'],
    [{ x: `${tag}, parallelism: 2`, m: `${tag}, parallelism: 3` }, 'one parallelism, not 2 and 3'],
    [{ in: tag, x: tag }, 'only stateless steps'],
  ])('a tag that cannot be honoured is an error: %j', (settings, message) => {
    expect(() => planned(twoKeys, steps(settings))).toThrow(
      new RegExp(`^test.yaml:4: .*cannot be colocated: .*${message}`),
    );
  });
});
