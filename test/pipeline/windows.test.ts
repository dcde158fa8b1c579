import { countWindow, Pipeline, type Stream, session, sliding, type TimeWindow, tumbling } from 'shardline';
import { describe, expect, test } from 'vitest';
import { at, fail, runBothWays, through, timed, timesOf } from './harness.js';

/** Each row as `start-end:times`. */
const spans = (window: TimeWindow) => (s: Stream<{ t: number }>) =>
  s
    .aggregate('w', { window, fields: (a) => ({ times: a.collect('t') }) })
    .map('span', (row) => `${row.windowStart}-${row.windowEnd}:${row.times}`);

describe('tumbling and sliding windows', () => {
  test('include their start but not their end, and are aligned to the Unix epoch, before it too', async () => {
    const { out } = await timed(at(-11, -10, -1, 3, 9, 10), spans(tumbling('10ms')));
    expect(out).toEqual(['-20--10:-11', '-10-0:-10,-1', '0-10:3,9', '10-20:10']);
  });

  test('a week starts on a Thursday, as the epoch did', async () => {
    const monday = Date.UTC(2024, 0, 1);
    const { out } = await timed(at(monday), spans(tumbling('7d')));
    expect(out).toEqual([`${Date.UTC(2023, 11, 28)}-${Date.UTC(2024, 0, 4)}:${monday}`]);
  });

  test('close when the clock reaches their end, and not before', async () => {
    const { out, dead } = await timed(at(9, 1, 10, 2), spans(tumbling('10ms')));
    expect(out).toEqual(['0-10:9,1', '10-20:10']);
    expect(dead).toMatchObject([{ step: 'w', code: 'late', record: { t: 2 } }]);
  });

  test('with 5 s of lateness and times 1, 12, 9, 16 and 3 s, the first 10 s count two and the last record is late', async () => {
    const { out, dead, counts } = await through(
      at(1, 12, 9, 16, 3),
      (s) => s.aggregate('w', { window: tumbling('10s'), fields: (a) => ({ n: a.count() }) }),
      { eventTime: 't', timeUnit: 's', lateness: '5s' },
    );
    expect(out).toEqual([
      { windowStart: 0, windowEnd: 10_000, n: 2 },
      { windowStart: 10_000, windowEnd: 20_000, n: 2 },
    ]);
    expect(dead).toMatchObject([{ code: 'late', record: { t: 3 } }]);
    expect(counts.w.late).toBe(1);
  });

  test('a record enters those of its windows that are still open, and is late only with none', async () => {
    const { out, dead } = await timed(at(7, 12, 6, 4), spans(sliding('10ms', '5ms')));
    expect(out).toEqual(['0-10:7', '5-15:7,12,6', '10-20:12']);
    expect(dead).toMatchObject([{ code: 'late', record: { t: 4 } }]);
  });

  test('the size need not be a multiple of the slide', async () => {
    const { out } = await timed(at(1, 6), spans(sliding('5ms', '3ms')));
    expect(out).toEqual(['-3-2:1', '0-5:1', '3-8:6', '6-11:6']);
  });

  test('those closing together come out by end, then by which got its first record first', async () => {
    const records = [
      ['a', 15],
      ['z', 9],
      ['b', 1],
      ['z', 12],
      ['a', 2],
      ['z', 0],
    ].map(([k, t]) => ({ k, t: Number(t) }));
    const { out } = await timed(
      records,
      (s) =>
        s
          .aggregate('w', { partitionBy: 'k', window: tumbling('10ms'), fields: () => ({}) })
          .map('name', (r) => `${r.k}${r.windowEnd}`),
      100,
    );
    expect(out).toEqual(['z10', 'b10', 'a10', 'a20', 'z20']);
  });

  test('a late record goes to .late when that is used, and is then no dead letter', async () => {
    const pipeline = new Pipeline('test');
    const rows = pipeline
      .source('in', { eventTime: 't' })
      .aggregate('w', { window: tumbling('10ms'), fields: () => ({}) });
    rows.sink('out');
    rows.late.sink('late');
    const { outputs, dead } = await runBothWays(pipeline, { in: at(10, 9) });
    expect({ late: outputs.late, dead }).toEqual({ late: at(9), dead: [] });
  });

  test("a row's time is its end less one, so it falls in the enclosing window of a second aggregate", async () => {
    const inner = (s: Stream<{ t: number }>) =>
      s.aggregate('inner', { window: tumbling('5ms'), fields: (a) => ({ n: a.count() }) });
    expect((await timed(at(1, 7), (s) => timesOf(inner(s)))).out).toEqual([4, 9]);
    const { out, dead } = await timed(at(1, 2, 7, 10, 31), (s) =>
      inner(s).aggregate('outer', { window: tumbling('10ms'), fields: (a) => ({ ns: a.collect('n') }) }),
    );
    expect(out.map((row) => [row.windowEnd, row.ns])).toEqual([
      [10, [2, 1]],
      [20, [1]],
      [40, [1]],
    ]);
    expect(dead).toEqual([]);
  });
});

describe('sessions', () => {
  const sessions = spans(session('10ms'));

  test('merge when they overlap, but not when they touch', async () => {
    expect((await timed(at(0, 9, 19), sessions, 100)).out).toEqual(['0-19:0,9', '19-29:19']);
    expect((await timed(at(10, 0), sessions, 100)).out).toEqual(['0-10:0', '10-20:10']);
  });

  test('a record that bridges two joins them, with their records in arrival order', async () => {
    expect((await timed(at(16, 0, 17, 1, 8), sessions, 100)).out).toEqual(['0-27:16,0,17,1,8']);
  });

  test('a fold and a float sum over bridged sessions see arrival order too', async () => {
    const records = [
      [16, 1e16],
      [0, 1],
      [17, -1e16],
      [8, 1],
    ].map(([t, x]) => ({ t, x }));
    const { out } = await timed(
      records,
      (s) =>
        s.aggregate('w', {
          window: session('10ms'),
          fields: (a) => ({
            sum: a.sum('x'),
            first: a.first('t'),
            path: a.fold({ init: () => '', add: (path, r) => `${path}/${r.t}` }),
          }),
        }),
      100,
    );
    expect(out).toEqual([{ windowStart: 0, windowEnd: 27, sum: 1, first: 16, path: '/16/0/17/8' }]);
  });

  test('a record is late only if its merged session ends at or before the clock', async () => {
    // At clock 29, [11, 21) is over but overlaps the open [20, 39); [1, 11) only touches the result.
    const { out, dead } = await timed(at(20, 29, 11, 1), sessions);
    expect(out).toEqual(['11-39:20,29,11']);
    expect(dead).toMatchObject([{ code: 'late', record: { t: 1 } }]);
    expect((await timed(at(30, 20), sessions)).dead).toMatchObject([{ code: 'late', record: { t: 20 } }]);
  });

  test('a closed session is not opened again', async () => {
    expect((await timed(at(0, 12, 5), sessions)).out).toEqual(['0-10:0', '5-22:12,5']);
  });
});

test('count windows close on their last record, have no bounds, and flush at the end by first record', async () => {
  const records = [...'abbcaab'].map((k, n) => ({ k, n }));
  const { text } = await through(records, (s) =>
    s.aggregate('w', { partitionBy: 'k', window: countWindow(2), fields: (a) => ({ ns: a.collect('n') }) }),
  );
  expect(text.out).toBe(
    '{"k":"b","ns":[1,2]}\n{"k":"a","ns":[0,4]}\n{"k":"c","ns":[3]}\n{"k":"a","ns":[5]}\n{"k":"b","ns":[6]}\n',
  );
});

describe('fields', () => {
  type Row = { t: number; x: number | null };
  const everything = (of: 'x' | ((r: Row) => number | null)) => (s: Stream<Row>) =>
    s.aggregate('w', {
      window: countWindow(9),
      fields: (a) => ({
        ...{ count: a.count(), sum: a.sum(of), min: a.min(of), max: a.max(of), mean: a.mean(of) },
        ...{ first: a.first(of), last: a.last(of), all: a.collect(of), kinds: a.countDistinct(of) },
      }),
    });
  const rows = (...xs: (number | null)[]) => xs.map((x) => ({ t: 0, x }));

  test('a row holds the key fields, the bounds, then the fields in declared order', async () => {
    const { text } = await timed([{ t: 1, a: 'A', b: 'B' }], (s) =>
      s.aggregate('w', {
        partitionBy: ['b', 'a'],
        window: tumbling('1s'),
        fields: (a) => ({ z: a.count(), y: a.last('t') }),
      }),
    );
    expect(text.out).toBe('{"b":"B","a":"A","windowStart":0,"windowEnd":1000,"z":1,"y":1}\n');
  });

  test.each(['x' as const, (r: Row) => r.x])(
    'numeric aggregates of %s skip null, and the others keep it',
    async (of) => {
      const xs = [null, 4, -2, 4, null];
      const { out } = await through(rows(...xs), everything(of));
      expect(out).toEqual([{ count: 5, sum: 6, min: -2, max: 4, mean: 2, first: null, last: null, all: xs, kinds: 3 }]);
    },
  );

  test('with nothing to add, sum is 0 and the other numeric aggregates are null', async () => {
    const { out } = await through(rows(null), everything('x'));
    expect(out).toMatchObject([{ count: 1, sum: 0, min: null, max: null, mean: null }]);
  });

  test('countDistinct tells types apart and compares Dates by time', async () => {
    const records = [1, '1', 0, -0, new Date(5), new Date(5), 5].map((x) => ({ x }));
    const { out } = await through(records, (s) =>
      s.aggregate('w', { window: countWindow(9), fields: (a) => ({ n: a.countDistinct('x') }) }),
    );
    expect(out).toEqual([{ n: 5 }]);
  });

  test('fold starts afresh in each window, and gives its total or its result', async () => {
    const digits = { init: (): number[] => [], add: (list: number[], r: { t: number }) => [...list, r.t] };
    const { out } = await through(at(1, 2, 3), (s) =>
      s.aggregate('w', {
        window: countWindow(2),
        fields: (a) => ({ list: a.fold(digits), text: a.fold({ ...digits, result: (list) => list.join('+') }) }),
      }),
    );
    expect(out).toEqual([
      { list: [1, 2], text: '1+2' },
      { list: [3], text: '3' },
    ]);
  });

  test("a dead letter for a window's result has no origin", async () => {
    const { dead } = await timed(at(1), (s) => spans(tumbling('5ms'))(s).map('next', () => fail('no')));
    expect(dead).toEqual([{ step: 'next', code: 'error', reason: 'no', origin: null, record: '0-5:1' }]);
  });
});
