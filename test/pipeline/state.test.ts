import type { Context, Stream } from 'shardline';
import { describe, expect, test } from 'vitest';
import { at, fail, through, timed, timesOf } from './harness.js';

const keyed = (...pairs: [string, number][]) => pairs.map(([k, t]) => ({ k, t }));
type Keyed = { k: string; t: number };

describe('scan', () => {
  const sum = { init: () => 0, step: (total: number, r: Keyed) => [total + r.t, total + r.t] as const };
  const records = keyed(['a', 1], ['b', 10], ['a', 100]);

  test('keeps a state for each key and gives one output for each record', async () => {
    expect((await through(records, (s) => s.scan('sum', { partitionBy: 'k', ...sum }))).out).toEqual([1, 10, 101]);
  });

  test('has one state without partitionBy', async () => {
    expect((await through(records, (s) => s.scan('sum', sum))).out).toEqual([1, 11, 111]);
  });

  test('keeps a state of undefined, null, 0 or false instead of starting again', async () => {
    const states = [undefined, null, 0, false, 1].map((state) => ({ state }));
    const { out } = await through(states, (s) =>
      s.scan('previous', { init: (): unknown => 'init', step: (last, r) => [r.state, String(last)] }),
    );
    expect(out).toEqual(['init', 'undefined', 'null', '0', 'false']);
  });

  test('forgets a key when the clock reaches its last use plus the ttl', async () => {
    const { out } = await timed(keyed(['a', 0], ['b', 9], ['a', 9], ['b', 18], ['b', 19], ['a', 19]), (s) =>
      s.scan('count', { partitionBy: 'k', ttl: '10ms', init: () => 0, step: (n, r) => [n + 1, `${r.k}${n + 1}`] }),
    );
    expect(out).toEqual(['a1', 'b1', 'a2', 'b2', 'b3', 'a1']);
  });
});

describe('process', () => {
  type Words = Context<number, string>;
  const withTimers =
    (onRecord: (r: Keyed, c: Words) => void, onTimer?: (time: number, c: Words) => void) => (s: Stream<Keyed>) =>
      s.process('p', {
        partitionBy: 'k',
        init: () => 0,
        onRecord,
        onTimer: onTimer ?? ((time, c: Words) => c.emit(`${c.key.k}@${time}`)),
      });

  test('its context has the key as an object, the time, and a state to read, change or assign', async () => {
    const records = [1, 2, 3].map((t) => ({ t, a: 'x', b: 1, c: 'other' }));
    const { text } = await timed(records, (s) =>
      s.process('p', {
        partitionBy: ['a', 'b'],
        init: (): number[] => [],
        onRecord(r, c) {
          if (r.t === 3) c.state = [0];
          else c.state.push(r.t);
          c.emit([c.key, c.time, c.state]);
        },
      }),
    );
    expect(text.out).toBe('[{"a":"x","b":1},1,[1]]\n[{"a":"x","b":1},2,[1,2]]\n[{"a":"x","b":1},3,[0]]\n');
  });

  test('a timer fires when the clock reaches it, after the record that moved the clock', async () => {
    const { out } = await timed(
      keyed(['a', 0], ['b', 9], ['c', 10], ['d', 10]),
      withTimers((r, c) => {
        if (r.k === 'a') c.setTimer(10);
        c.emit(r.k);
      }),
    );
    expect(out).toEqual(['a', 'b', 'c', 'a@10', 'd']);
  });

  test('there is one timer for each key and time; they fire by time, then in the order first set', async () => {
    const { out } = await timed(
      keyed(['z', 0], ['a', 1], ['m', 2], ['z', 3]),
      withTimers((r, c) => {
        c.setTimer(50);
        if (r.k === 'm') c.setTimer(40);
      }),
    );
    expect(out).toEqual(['m@40', 'z@50', 'a@50', 'm@50']);
  });

  test("clearTimer removes one of the key's timers, and clear removes its state and all of them", async () => {
    const { out } = await timed(
      keyed(['a', 0], ['b', 0], ['c', 0], ['a', 1], ['b', 2], ['b', 3]),
      withTimers((r, c) => {
        if (r.t === 0) [50, 60].forEach((time) => void c.setTimer(time));
        c.state += 1;
        if (r.t === 1) c.clearTimer(50);
        if (r.t === 2) c.clear();
        if (r.t === 3) c.emit(`state ${c.state}`);
      }),
    );
    expect(out).toEqual(['state 1', 'c@50', 'a@60', 'c@60']);
  });

  test('a timer may set the next; one set during the final flush is dropped and counted', async () => {
    const { out, counts } = await timed(
      keyed(['a', 0], ['b', 35]),
      withTimers(
        (r, c) => r.k === 'a' && c.setTimer(10),
        (time, c) => {
          c.emit(`${time}=${c.time}`);
          c.setTimer(time + 10);
        },
      ),
    );
    expect(out).toEqual(['10=10', '20=20', '30=30', '40=40']);
    expect(counts.p.droppedTimers).toBe(1);
  });

  test('a timer set in the past fires straight after the call that set it', async () => {
    const { out } = await timed(
      keyed(['a', 20], ['b', 5], ['c', 6]),
      withTimers((r, c) => {
        if (r.k === 'b') c.setTimer(7);
        c.emit(r.k);
      }),
    );
    expect(out).toEqual(['a', 'b', 'b@7', 'c']);
  });

  test("what a timer emits has the timer's time", async () => {
    const { out } = await timed(keyed(['a', 1]), (s) => timesOf(withTimers((_, c) => c.setTimer(77))(s)));
    expect(out).toEqual([77]);
  });

  test('state changes and emits made before a throw stand', async () => {
    const { out, dead } = await timed(
      keyed(['a', 1], ['a', 2]),
      withTimers((r, c) => {
        c.state += 1;
        c.emit(`seen ${c.state}`);
        if (r.t === 1) fail('after');
      }),
    );
    expect(out).toEqual(['seen 1', 'seen 2']);
    expect(dead).toMatchObject([{ step: 'p', reason: 'after', record: { k: 'a', t: 1 } }]);
  });

  test('a timer that throws is a dead letter with no origin', async () => {
    const { dead } = await timed(
      keyed(['a', 1]),
      withTimers(
        (_, c) => c.setTimer(5),
        () => fail('timer'),
      ),
    );
    expect(dead).toMatchObject([{ step: 'p', reason: 'timer', origin: null }]);
  });

  test('its state is forgotten after the ttl', async () => {
    const { out } = await timed(keyed(['a', 0], ['a', 1], ['b', 11], ['a', 11]), (s) =>
      s.process('p', { partitionBy: 'k', ttl: '10ms', init: () => 0, onRecord: (_, c) => c.emit(++c.state) }),
    );
    expect(out).toEqual([1, 2, 1, 1]);
  });
});

describe('distinct', () => {
  test('passes the first record of each key', async () => {
    const { out } = await through(keyed(['a', 1], ['b', 2], ['a', 3]), (s) => s.distinct('once', { partitionBy: 'k' }));
    expect(out).toEqual(keyed(['a', 1], ['b', 2]));
  });

  test('passes a key again once the clock is a ttl past its first record', async () => {
    const { out } = await timed(keyed(['a', 0], ['a', 9], ['b', 10], ['a', 10]), (s) =>
      s.distinct('once', { partitionBy: 'k', ttl: '10ms' }),
    );
    expect(out).toEqual(keyed(['a', 0], ['b', 10], ['a', 10]));
  });
});

describe('batch', () => {
  test('gives arrays of `size` records, and the rest at the end of input', async () => {
    expect((await through([1, 2, 3, 4, 5], (s) => s.batch('pairs', { size: 2 }))).out).toEqual([[1, 2], [3, 4], [5]]);
  });

  test('closes by the clock, after the record that moved it', async () => {
    const { out } = await timed(at(0, 9, 10, 11, 20, 21, 22), (s) => s.batch('recent', { time: '10ms' }));
    expect(out).toEqual([at(0, 9, 10), at(11, 20, 21), at(22)]);
  });

  test('with a size and a time, closes on whichever comes first', async () => {
    const { out } = await timed(at(0, 1, 2, 8, 12, 18, 19), (s) => s.batch('some', { size: 3, time: '10ms' }));
    expect(out).toEqual([at(0, 1, 2), at(8, 12, 18), at(19)]);
  });

  test('gives nothing for no input', async () => {
    expect((await timed(at(), (s) => s.batch('some', { size: 3, time: '10ms' }))).out).toEqual([]);
  });
});

describe('state has expired for a record whose own time has reached its expiry, though the clock has not', () => {
  const records = [0, 9999, 3_600_000, 3_600_001].map((t) => ({ t, k: 'a' }));
  const keyed = { partitionBy: 'k', ttl: '10s' };

  test.each([
    ['distinct', (s) => s.distinct('it', keyed).map('t', ({ t }) => t), [0, 3_600_000]],
    ['scan', (s) => s.scan('it', { ...keyed, init: () => 0, step: (n) => [n + 1, n + 1] }), [1, 2, 1, 2]],
    [
      'process',
      (s) => s.process('it', { ...keyed, init: () => 0, onRecord: (_, c) => c.emit(++c.state) }),
      [1, 2, 1, 2],
    ],
  ])('in %s', async (_, build, expected) => {
    for (const lateness of [0, 7_200_000]) expect((await timed(records, build, lateness)).out).toEqual(expected);
  });
});
