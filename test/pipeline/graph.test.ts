import { spawnSync } from 'node:child_process';
import { countWindow, Pipeline, PipelineError, type Stream, sliding, tumbling } from 'shardline';
import { describe, expect, test } from 'vitest';
import { at, chain, runBothWays } from './harness.js';

function problemsOf(act: () => unknown): readonly string[] {
  try {
    act();
    return [];
  } catch (error) {
    if (error instanceof PipelineError) return error.problems;
    throw error;
  }
}

const fields = () => ({});

describe('validate', () => {
  test('reports every problem at once', () => {
    const pipeline = new Pipeline('test');
    const input = pipeline.source('in');
    input
      .map('twin', (r) => r)
      .map('twin', (r) => r)
      .sink('out');
    input.filter('dangling', () => true);
    input.aggregate('timeless', { window: tumbling('1s'), fields }).sink('rows');
    input.route('fork', () => 'a', ['a', 'b']).a.sink('a');
    expect(problemsOf(() => pipeline.validate())).toEqual([
      expect.stringMatching(/duplicate step name "twin"/),
      expect.stringMatching(/"dangling" reaches no sink/),
      expect.stringMatching(/branch "b" of step "fork" reaches no sink/),
      expect.stringMatching(/"timeless".*"in" has no eventTime/),
    ]);
  });

  test('lets a live stream use arrival time, and a count window do without', () => {
    const windows = chain((s) => s.aggregate('w', { window: tumbling('1s'), fields }));
    expect(problemsOf(() => windows.validate({ live: true }))).toEqual([]);
    expect(problemsOf(() => chain((s) => s.aggregate('w', { window: countWindow(2), fields })).validate())).toEqual([]);
  });

  test("refuses an empty pipeline, another pipeline's stream, and an aggregate named like a key", () => {
    const foreign = new Pipeline('other').source('theirs');
    expect(problemsOf(() => new Pipeline('empty').validate())).toEqual([expect.stringContaining('has no source')]);
    expect(() => chain((s) => s.union('both', foreign)).validate()).toThrow(
      /"theirs", which belongs to another pipeline/,
    );
    const clash = chain((s) =>
      s.aggregate('w', { partitionBy: 'k', window: countWindow(2), fields: (a) => ({ k: a.count() }) }),
    );
    expect(() => clash.validate()).toThrow(/already have a field "k"/);
  });
});

describe('a mistake that JavaScript allows is refused where it is made', () => {
  const input = new Pipeline('test').source('in');
  const loose = input as unknown as Record<string, (...args: unknown[]) => unknown>;
  const scan = { init: () => 0, step: () => [0, 0] };

  test.each<[string, () => unknown, RegExp]>([
    ['no name', () => loose.map((r: unknown) => r), /name first/],
    ['no function', () => loose.map('m'), /"m": fn must be a function/],
    ['a function as key', () => loose.scan('s', { ...scan, partitionBy: () => 1 }), /partitionBy must be a field name/],
    ['a misspelt option', () => loose.scan('s', { ...scan, partitonBy: 'k' }), /no option "partitonBy".*partitionBy/],
    ['a bad duration', () => loose.scan('s', { ...scan, ttl: '5 minutes' }), /ttl is "5 minutes".*'10m'/],
    ['a duration as window', () => loose.aggregate('w', { window: '5s', fields }), /window must be a window/],
    ['an empty window', () => tumbling('0s'), /longer than zero/],
    ['size and slide swapped', () => sliding('1s', '1m'), /size comes first/],
    ['a batch that never closes', () => input.batch('b', {}), /size, a time or both/],
    [
      'keys of unequal length',
      () => input.lookup('l', input, { on: { left: ['a', 'b'], right: 'a' }, combine: fields }),
      /equally many/,
    ],
    ['no stream to unite', () => loose.union('u', [1]), /not a stream/],
  ])('%s', (_, act, message) => {
    expect(problemsOf(act)).toEqual([expect.stringMatching(message)]);
  });
});

describe('composites', () => {
  const double = (s: Stream<number>) => s.map('double', (n) => n * 2);
  const pipeline = chain<number, number>((s) =>
    s
      .apply('outer', (inner) =>
        inner
          .apply('a', double)
          .apply('b', double)
          .filter('big', (n) => n > 4),
      )
      .apply('last', double),
  );

  test('traverse visits steps after their inputs, entering and leaving composites', () => {
    const seen: string[] = [];
    pipeline.traverse({
      enterComposite: (name) => seen.push(`{${name}`),
      visitStep: ({ name, kind, inputs }) => seen.push(`${name}=${kind}(${inputs})`),
      leaveComposite: (name) => seen.push(`${name}}`),
    });
    expect(seen).toEqual([
      ...['in=source()', '{outer', '{outer/a', 'outer/a/double=map(in)', 'outer/a}'],
      ...['{outer/b', 'outer/b/double=map(outer/a/double)', 'outer/b}', 'outer/big=filter(outer/b/double)', 'outer}'],
      ...['{last', 'last/double=map(outer/big)', 'last}', 'out=sink(last/double)'],
    ]);
  });

  test('their steps are configured and counted by their full names', async () => {
    const config = { pipeline: { segments: [{ steps_config: { 'outer/b/double': { starts_segment: true } } }] } };
    const { out, counts } = await runBothWays(pipeline, { in: [1, 2] }, config);
    expect(out).toEqual([16]);
    expect(counts['outer/big']).toMatchObject({ in: 2, out: 1 });
  });
});

describe('override', () => {
  const pipeline = chain<number, number>((s) =>
    s.mapAsync('fetch', async (n) => n + 1).mapAsync('price', async (n) => n * 10),
  );
  const outOf = async (subject: Pipeline) => (await runBothWays(subject, { in: [1, 2] })).out;

  test('swaps a step by name in a copy, and leaves the original alone', async () => {
    const swapped = pipeline.override<number>({ match: 'fetch', replace: (input) => input.map('fetch', (n) => -n) });
    expect(await outOf(swapped)).toEqual([-10, -20]);
    expect(await outOf(pipeline)).toEqual([20, 30]);
  });

  test('replaces every step that a matcher picks', async () => {
    const offline = pipeline.override<number>({
      match: (step) => step.kind === 'mapAsync',
      replace: (input, { step }) => input.map(step.name, (n) => `${step.name}(${n})`),
    });
    expect(await outOf(offline)).toEqual(['price(fetch(1))', 'price(fetch(2))']);
  });

  test('fails if a match remains, or nothing matches', () => {
    const match = (step: { kind: string }) => step.kind === 'mapAsync';
    expect(() =>
      pipeline.override({ match, replace: (input, { step }) => input.mapAsync(step.name, (n) => n) }),
    ).toThrow(/"fetch" still matches/);
    expect(() => pipeline.override({ match: 'fecth', replace: (input) => input })).toThrow(/"fecth" matches no step/);
  });

  test('needs a stand-in for each stream that was used', async () => {
    const late = chain<{ t: number }, unknown>(
      (s) => {
        const rows = s.aggregate('w', { window: tumbling('10ms'), fields });
        return rows.union('all', rows.late);
      },
      { eventTime: 't' },
    );
    expect(() => late.override({ match: 'w', replace: (input) => input })).toThrow(/a stream with \.late/);
    const wider = late.override({
      match: 'w',
      replace: (input) => input.aggregate('w', { window: tumbling('20ms'), fields }),
    });
    expect((await runBothWays(wider, { in: at(20, 1) })).out).toEqual([{ t: 1 }, { windowStart: 20, windowEnd: 40 }]);
  });
});

test('NODE_DEBUG=shardline logs each step added and each planning decision, and nothing is logged without it', () => {
  const plan = (NODE_DEBUG: string) =>
    spawnSync(process.execPath, ['dist/cli/main.js', 'plan', 'examples/suspects/suspects.ts'], {
      env: { ...process.env, NODE_DEBUG },
      encoding: 'utf8',
    }).stderr;
  const log = plan('shardline');
  expect(log).toContain('added aggregate "sums" after "logs"');
  expect(log.split('\n').filter((line) => !line.includes('added') && line.includes('"over-limit"'))).not.toEqual([]);
  expect(plan('')).toBe('');
});
