import { Pipeline, session, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { at, chain, runBothWays, through, timed, timesOf } from './harness.js';

const NOON = Date.UTC(2024, 1, 29, 12);

describe('an event time', () => {
  const timesFor = (values: unknown[], timeUnit?: 's') =>
    through(
      values.map((t) => ({ t })),
      timesOf,
      { eventTime: 't', timeUnit },
    );

  test('is an epoch number, a Date, ISO 8601, or a date and time with a space, in UTC unless it has a zone', async () => {
    const forms = ['2024-02-29T12:00:00Z', '2024-02-29T12:00:00', '2024-02-29T14:30:00+02:30', '2024-02-29 12:00:00'];
    expect((await timesFor([NOON, new Date(NOON), ...forms])).out).toEqual(Array(6).fill(NOON));
    const finer = ['2024-02-29T12:00:00.25Z', '2024-02-29 12:00:00.250', '2024-02-29T07:00:00.250-0500'];
    expect((await timesFor(finer)).out).toEqual(Array(3).fill(NOON + 250));
  });

  test('in seconds is scaled only when it is a number', async () => {
    expect((await timesFor([1.5, new Date(NOON), '2024-02-29 12:00:00'], 's')).out).toEqual([1500, NOON, NOON]);
  });

  test('that is missing or not a time makes a dead letter', async () => {
    const bad = [
      undefined,
      null,
      'soon',
      '',
      '02/03/2024',
      '2023-02-29 12:00:00',
      true,
      Number.NaN,
      Infinity,
      new Date(Number.NaN),
    ];
    const { out, dead } = await timesFor([...bad, 5]);
    expect(out).toEqual([5]);
    expect(dead.map((letter) => [letter.step, letter.code])).toEqual(bad.map(() => ['in', 'time']));
  });

  test('is inherited by outputs, whatever becomes of its field', async () => {
    const { out } = await timed(at(3, 8), (s) =>
      timesOf(
        s
          .map('map', () => ({ t: 99 }))
          .flatMap('twice', (r) => [r, r])
          .mapAsync('async', async (r) => r)
          .scan('scan', { partitionBy: 't', init: () => 0, step: (n) => [n, n] }),
      ),
    );
    expect(out).toEqual([3, 3, 8, 8]);
  });
});

test.each([tumbling('1s'), session('1s')])('input without event times is refused by the window %o', async (window) => {
  const pipeline = chain((s) => s.aggregate('w', { window, fields: () => ({}) }));
  const attempt = async () => {
    const { error } = await run(pipeline, { inputs: { in: { records: [] } } }).wait();
    throw error;
  };
  await expect(attempt()).rejects.toThrow(/"w".*"in".*eventTime/);
});

describe('the clock', () => {
  const fields = () => ({});

  test('is moved by a record that a later step drops, and never falls', async () => {
    const { out, dead } = await timed(at(1, 50, 2, 3), (s) =>
      s.filter('small', (r) => r.t < 50).aggregate('w', { window: tumbling('10ms'), fields }),
    );
    expect(out).toEqual([{ windowStart: 0, windowEnd: 10 }]);
    expect(dead.map((letter) => letter.record)).toEqual(at(2, 3));
  });

  test('moves after the record that moves it', async () => {
    const { out } = await timed(at(1, 10, 11), (s) =>
      s
        .aggregate('w', { window: tumbling('10ms'), fields })
        .map('end', (row) => `end ${row.windowEnd}`)
        .union('all', s),
    );
    expect(out).toEqual([{ t: 1 }, { t: 10 }, 'end 10', { t: 11 }, 'end 20']);
  });

  function twoSources(lateness: number) {
    const pipeline = new Pipeline('test');
    const a = pipeline.source<{ t: number }>('a', { eventTime: 't' });
    const b = pipeline.source<{ t: number }>('b', { eventTime: 't', lateness });
    const both = a.union('both', b);
    const ends = both.aggregate('w', { window: tumbling('10ms'), fields }).map('end', (row) => `end ${row.windowEnd}`);
    both
      .map('t', (r) => r.t)
      .union('all', ends)
      .sink('out');
    return pipeline;
  }

  test("of a step is the lowest of its inputs'", async () => {
    const { out } = await runBothWays(twoSources(5), { a: at(1, 12, 30), b: at(2, 14, 15, 16) });
    expect(out).toEqual([1, 2, 12, 14, 15, 'end 10', 16, 30, 'end 20', 'end 40']);
  });

  test('of a source that has ended is infinite, so it holds nothing open', async () => {
    expect((await runBothWays(twoSources(0), { a: at(1, 12, 13), b: at(2) })).out).toEqual([
      1,
      2,
      12,
      'end 10',
      13,
      'end 20',
    ]);
    expect((await runBothWays(twoSources(0), { a: at(1, 12, 13), b: [] })).out).toEqual([
      1,
      12,
      'end 10',
      13,
      'end 20',
    ]);
  });
});

test('among sources, the earliest next record goes first, and ties go in declaration order', async () => {
  const pipeline = new Pipeline('test');
  const [z, a] = ['z', 'a'].map((name) =>
    pipeline.source<{ t: number }>(name, { eventTime: 't' }).map(`tag-${name}`, (r) => name + r.t),
  );
  a.union('both', z).sink('out');
  expect((await runBothWays(pipeline, { a: at(1, 5, 2), z: at(1, 3, 6) })).out).toEqual([
    'z1',
    'a1',
    'z3',
    'a5',
    'a2',
    'z6',
  ]);
});
