import { type Aggregator, type Aggregators, countWindow, Pipeline, type Stream } from 'shardline';
import { runTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';

interface Row {
  k: number;
  tags: string[];
}
type Act = (row: Row) => unknown;

const aggregate = (s: Stream<Row>, field: (a: Aggregators<Row>) => Aggregator<unknown>) =>
  s.aggregate('it', { window: countWindow(1), fields: (a) => ({ field: field(a) }) });

/** Each place where a user's function is given a record, as a step named `it` that gives or keeps `act(record)`. */
const PLACES: Record<string, (s: Stream<Row>, act: Act) => Pick<Stream<unknown>, 'sink'>> = {
  map: (s, act) => s.map('it', act),
  flatMap: (s, act) => s.flatMap('it', (r) => [act(r)]),
  'a generator in flatMap': (s, act) =>
    s.flatMap('it', function* (r) {
      yield 0;
      yield act(r);
    }),
  mapAsync: (s, act) => s.mapAsync('it', async (r) => act(await Promise.resolve(r))),
  "scan's output": (s, act) => s.scan('it', { init: () => 0, step: (n, r) => [n, act(r)] }),
  "scan's state": (s, act) => s.scan('it', { init: (): unknown => 0, step: (_, r) => [act(r), 0] }),
  "process's output": (s, act) => s.process('it', { init: () => 0, onRecord: (r, { emit }) => emit(act(r)) }),
  "process's state": (s, act) =>
    s.process('it', { init: (): unknown[] => [], onRecord: (r, c) => c.state.push(act(r)) }),
  'a selector': (s, act) => aggregate(s, (a) => a.last(act)),
  'a fold': (s, act) => aggregate(s, (a) => a.fold({ init: (): unknown => 0, add: (_, r) => act(r), result: () => 0 })),
  join: (s, act) => s.join('it', s, { on: 'k', within: 0, combine: (_, right) => act(right) }),
};

function check(build: (s: Stream<Row>) => Pick<Stream<unknown>, 'sink'>) {
  const pipeline = new Pipeline('test');
  const rows = pipeline.source<Row>('in', { eventTime: 'k' }).map('before', (r) => r);
  build(rows).sink('out');
  return runTest(pipeline, { in: [1, 2, 3].map((k) => ({ k, tags: [] })) });
}

const onSecond =
  (act: Act): Act =>
  (row) =>
    row.k === 2 ? act(row) : 0;

describe.each(Object.entries(PLACES))('in %s', (_, place) => {
  test('a pure function passes', async () => {
    expect((await check((s) => place(s, (r) => [new Date(r.k)]))).deadLetters).toEqual([]);
  });

  test.each<[string, Act, string]>([
    ['a changed record', (r) => r.tags.push('x'), 'changed the record it was given'],
    ['something that is not a value', () => ({ url: new URL('file:///') }), 'an instance of URL'],
    ['a random number', Math.random, 'not deterministic'],
    ['the wall clock', Date.now, 'not deterministic'],
  ])('%s is found, with its step and record', async (_, act, problem) => {
    const failure = check((s) => place(s, onSecond(act)));
    await expect(failure).rejects.toThrow(new RegExp(`^step "it" .*${problem}.*at: +in:2\\n.*k: 2, tags: \\[\\]`, 's'));
  });
});

test('hidden state in a filter is blamed on the filter, not on what follows', async () => {
  const seen = new Set<number>();
  const failure = check((s) => s.filter('it', (r) => !seen.has(r.k) && seen.add(r.k)).map('after', (r) => r));
  await expect(failure).rejects.toThrow(/^step "it" .*hidden state.*first: +returned true\n +again: +returned false/s);
});

test('a timer that is not deterministic is found at the end of input', async () => {
  const failure = check((s) =>
    s.process('it', { init: () => 0, onRecord: (_, c) => c.setTimer(99), onTimer: (_, c) => c.emit(Math.random()) }),
  );
  await expect(failure).rejects.toThrow(/^step "it" .*the end of input.*first: +emitted 0\./s);
});

test('a false forwards is found', async () => {
  await expect(check((s) => s.map('it', (r) => ({ k: r.k % 2 }), { forwards: ['k'] }))).rejects.toThrow(
    /"it".*forwards "k".*in:2/,
  );
});

test('a record changed before a throw is found, though the throw is only a dead letter', async () => {
  const failure = check((s) =>
    s.filter('it', (r) => {
      r.k++;
      throw new Error('and then');
    }),
  );
  await expect(failure).rejects.toThrow('changed the record');
});

describe('a part of a record that a state keeps', () => {
  const init = (): { tags?: string[] } => ({});
  type Keep = (state: { tags?: string[] }, row: Row) => object;
  const KEEPERS: Record<string, (s: Stream<Row>, keep: Keep) => Pick<Stream<unknown>, 'sink'>> = {
    scan: (s, keep) => s.scan('it', { init, step: (state, r) => [keep(state, r), 0] }),
    process: (s, keep) => s.process('it', { init, onRecord: (r, c) => keep(c.state, r) }),
    fold: (s, add) => s.aggregate('it', { window: countWindow(9), fields: (a) => ({ f: a.fold({ init, add }) }) }),
  };

  test.each(Object.entries(KEEPERS))('in %s may be replaced, but not changed later', async (_, keeper) => {
    const replace: Keep = (state, r) => Object.assign(state, { tags: r.tags });
    const change: Keep = (state, r) => (state.tags?.push('x') ? state : replace(state, r));
    expect((await check((s) => keeper(s, replace))).deadLetters).toEqual([]);
    await expect(check((s) => keeper(s, change))).rejects.toThrow(/^step "it" changed a record .* earlier.*in:2/s);
  });
});

test('parse and forEach are checked too', async () => {
  const [parsing, calling] = [new Pipeline('parsing'), new Pipeline('calling')];
  parsing.source('in', { parse: () => Math.random() }).sink('out');
  calling.source<number[]>('in').forEach('call', (list) => list.sort());
  await expect(runTest(parsing, { in: [1] })).rejects.toThrow(/^step "in" .*not deterministic/);
  await expect(runTest(calling, { in: [[2, 1]] })).rejects.toThrow(/^step "call" changed the record/);
});

test('a state too large to check at every call is still checked at the end', async () => {
  const failure = check((s) =>
    s.scan('it', {
      init: (): unknown[] => [],
      step: (list, r) => [[...list, r.k === 1 ? 'x'.repeat(99_999) : () => 0], 0],
    }),
  );
  await expect(failure).rejects.toThrow('step "it" stored a function');
});

test('a call that a retry makes up for is no difference, and a match is a fine result for a filter', async () => {
  const outages = new Set([2]);
  const flaky = async (r: Row) => (outages.delete(r.k) ? Promise.reject(new Error('down')) : String(r.k));
  const { outputs } = await check((s) =>
    s.mapAsync('it', flaky, { retries: 1 }).filter('match', (text) => /[12]/.exec(text)),
  );
  expect(outputs.out).toEqual(['1', '2']);
});
