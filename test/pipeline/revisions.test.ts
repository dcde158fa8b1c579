import { join } from 'node:path';
import { countWindow, session, sliding, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { runTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { jsonl, parseJsonl, project } from '../support/cli.js';
import { at, chain, timed, timesOf } from './harness.js';

/** The rules as the docs give them, with every window in one list. */
function model(records, { size, every, offset, early, allowLate, lateness }) {
  const [rows, late, windows] = [[], [], []];
  let clock = -Infinity;
  const give = (window, emitted) => {
    const { k, end, values } = window;
    const label = early === undefined && allowLate === undefined ? {} : { emitted };
    const sum = values.reduce((a, b) => a + b);
    rows.push({ k, windowStart: end - size, windowEnd: end, ...label, n: values.length, sum, last: values.at(-1) });
    window.changed = false;
  };
  const advance = (to) => {
    if (to <= clock) return;
    const byEnd = windows.toSorted((a, b) => a.end - b.end);
    for (const window of byEnd) if (window.end > clock && window.end <= to) give(window, 'onTime');
    if (Math.floor(to / early) > Math.floor(clock / early)) {
      for (const window of byEnd) if (window.end > to && window.changed) give(window, 'early');
    }
    clock = to;
  };
  for (const record of records) {
    const { t, k, v } = record;
    const ends = Array.from({ length: size }, (_, n) => Math.floor(t) + 1 + n).filter(
      (end) => (end - size - offset) % every === 0 && clock < end + (allowLate ?? 0),
    );
    if (ends.length === 0) late.push(record);
    for (const end of ends) {
      if (!windows.some((it) => it.k === k && it.end === end)) windows.push({ k, end, values: [] });
      const window = windows.find((it) => it.k === k && it.end === end);
      window.values.push(v);
      window.changed = true;
      if (end <= clock) give(window, 'late');
    }
    advance(t - lateness);
  }
  advance(Infinity);
  return { rows, late };
}

// The input is a file and the fields are read by name, so lanes combine records wherever the step allows it.
test.each(Array.from({ length: 40 }, (_, seed) => seed))('seed %i gives the rows of a naive model', async (seed) => {
  const random = new Random(seed);
  const [size, every] = random.pick([
    [20, 20],
    [40, 20],
    [25, 10],
  ]);
  const [offset, lateness] = [random.pick([0, 0, 7, -10, 45]), random.pick([0, 6])];
  const [early, allowLate] = [random.pick([undefined, 3, 10, 50]), random.pick([undefined, undefined, 0, 7, 40])];
  let now = -100;
  const records = Array.from({ length: 300 }, () => {
    now += random.chance(0.01) ? 70 : random.pick([0, 0.25, 1]);
    return { t: now - (random.chance(0.15) ? random.int(0, 70) : 0), k: random.int(1, 3), v: random.int(0, 99) };
  });
  const fields = (a) => ({ n: a.count(), sum: a.sum('v'), last: a.last('v') });
  const options = { partitionBy: 'k', window: sliding(size, every, { offset }), early, allowLate, fields };
  const pipeline = chain((s) => s.aggregate('w', options), { eventTime: 't', lateness });
  const inputs = { in: join(project({ 'in.jsonl': jsonl(records) }), 'in.jsonl') };

  const { rows, late } = model(records, { size, every, offset, early, allowLate, lateness });
  for (const how of [{ sequential: true }, { parallelism: 3, batchSize: 100 }]) {
    const { outputs, deadLetters } = await run(pipeline, { inputs, ...how }).wait();
    expect(outputs.out).toBe(jsonl(rows));
    expect(parseJsonl(deadLetters).map(({ record }) => record)).toEqual(late);
  }
});

describe('early and revised rows', () => {
  const window = tumbling('10ms');
  const fields = (a) => ({ n: a.count() });

  test('all have the time before their end', async () => {
    const { out } = await timed(at(1, 12, 3), (s) =>
      timesOf(s.aggregate('w', { window, early: 5, allowLate: 5, fields })),
    );
    expect(out).toEqual([9, 9, 19, 9, 19]);
  });

  test("are not spoiled by a fold's result that changes its total, nor by later records", async () => {
    const push = (list, { t }) => {
      list.push(t);
      return list;
    };
    const fields = (a) => ({
      f: a.fold({ init: () => [], add: push, result: (list) => list.reverse() }),
      all: a.collect('t'),
    });
    const pipeline = chain(
      (s) => s.aggregate('w', { window, early: 1, fields }).map('m', (r) => [r.f.join(''), r.all]),
      {
        eventTime: 't',
      },
    );
    expect((await runTest(pipeline, { in: at(1, 2, 3) })).outputs.out).toEqual([
      ['1', [1]],
      ['21', [1, 2]],
      ['321', [1, 2, 3]],
      ['321', [1, 2, 3]],
    ]);
  });

  test.each([
    [{ window: session('1s'), early: '1s' }, /step "w": early is for tumbling, sliding and calendar windows/],
    [{ window: countWindow(2), allowLate: 0 }, /step "w": allowLate is for tumbling/],
    [{ window, early: 0 }, /early must be longer than zero/],
    [{ window, allowLate: '-1s' }, /allowLate is "-1s", which is not a duration/],
    [{ window, early: 5, partitionBy: 'emitted' }, /no key field can have that name/],
    [{ window, early: 5, fields: (a) => ({ emitted: a.count() }) }, /already have a field "emitted"/],
  ])('refuse %j', async (options, problem) => {
    const load = async () =>
      runTest(
        chain((s) => s.aggregate('w', { fields, ...options }), { eventTime: 't' }),
        {},
      );
    await expect(load).rejects.toThrow(problem);
  });
});

test('an offset is checked, and does not round a time into the next window', async () => {
  expect(() => tumbling('1d', { offset: '+08:00' })).toThrow('The offset of a tumbling window is "+08:00"');
  expect(() => tumbling('1d', '8h')).toThrow('The only option of a tumbling window is offset');
  expect(() => sliding('1d', '1h', { ofset: 1 })).toThrow('The only option of a sliding window is offset');
  const window = sliding(10, 5, { offset: 5 });
  expect(window).toEqual(sliding(10, 5));
  const rows = (s) => s.aggregate('w', { window: tumbling(10, { offset: '-9ms' }), fields: () => ({}) });
  expect((await timed(at(1 - 2 ** -53), rows)).out).toEqual([{ windowStart: -9, windowEnd: 1 }]);
});
