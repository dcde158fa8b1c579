import { Pipeline, tumbling } from 'shardline';
import { runTest, startTest } from 'shardline/testing';
import { describe, expect, test, vi } from 'vitest';

function counting(options: { eventTime?: 't'; lateness?: number }) {
  const pipeline = new Pipeline('test');
  pipeline
    .source<{ t: number }>('in', options)
    .aggregate('w', { window: tumbling('10ms'), fields: (a) => ({ n: a.count() }) })
    .map('text', (row) => `${row.windowEnd}:${row.n}`)
    .sink('out');
  return pipeline;
}

describe('runTest', () => {
  test('gives outputs, dead letters and counts', async () => {
    const { outputs, deadLetters, counts } = await runTest(counting({ eventTime: 't' }), {
      in: [{ t: 1 }, { t: 12 }, { t: 2 }],
    });
    expect(outputs).toEqual({ out: ['10:1', '20:1'] });
    expect(deadLetters).toMatchObject([{ step: 'w', code: 'late', origin: { file: 'in', line: 3 }, record: { t: 2 } }]);
    expect(counts.w).toMatchObject({ in: 3, out: 2, late: 1 });
  });

  test('gives values, not their JSON, and lets parse change its raw value', async () => {
    const pipeline = new Pipeline('test');
    const parse = (raw: { n: bigint }) => Object.assign(raw, { n: raw.n + 1n });
    pipeline
      .source('in', { parse })
      .map('set', (r) => new Set([r.n]))
      .sink('out');
    const records = [{ n: 1n }];
    expect((await runTest(pipeline, { in: records })).outputs.out).toEqual([new Set([2n])]);
    expect(records).toEqual([{ n: 1n }]);
  });

  test('interleaves sources by time, and takes one that is left out as empty', async () => {
    const pipeline = new Pipeline('test');
    const [a, b, c] = ['a', 'b', 'c'].map((name) => pipeline.source<number>(name, { eventTime: Math.floor }));
    c.union('all', b, a).sink('out');
    expect((await runTest(pipeline, { b: [1.2, 2], a: [1.7, 3, 0] })).outputs.out).toEqual([1.7, 1.2, 2, 3, 0]);
  });

  test("follows the config's on_error", async () => {
    const under = (on_error: string) =>
      runTest(counting({ eventTime: 't' }), { in: [{}] }, { config: { pipeline: { on_error } } });
    expect((await under('skip')).counts.in.skipped).toBe(1);
    await expect(under('fail')).rejects.toThrow(/step "in" failed.*in:1/);
  });

  test('calls forEach once for each record, and other functions once when repeat is off', async () => {
    const [fetch, effect] = [vi.fn(async (n: number) => n), vi.fn()];
    const pipeline = new Pipeline('test');
    pipeline.source<number>('in').mapAsync('fetch', fetch).forEach('effect', effect);
    await runTest(pipeline, { in: [7, 8] }, { repeat: false });
    expect(fetch.mock.calls).toEqual([[7], [8]]);
    await runTest(pipeline, { in: [9] });
    expect(effect.mock.calls).toEqual([
      [7, 0],
      [8, 1],
      [9, 0],
    ]);
  });

  test('works under fake timers', async () => {
    vi.useFakeTimers();
    const { outputs } = await runTest(counting({ eventTime: 't' }), { in: [{ t: 1 }] }).finally(vi.useRealTimers);
    expect(outputs.out).toEqual(['10:1']);
  });

  test('refuses an unknown source, a record that is no value, and a window without event times', async () => {
    const pipeline = counting({ eventTime: 't' });
    await expect(runTest(pipeline, { inn: [] })).rejects.toThrow('no source "inn". It has "in".');
    await expect(runTest(pipeline, { in: [/a/] })).rejects.toThrow('was sent an instance of RegExp');
    await expect(runTest(counting({}), { in: [] })).rejects.toThrow('has no eventTime');
  });
});

describe('startTest', () => {
  test('moves the clock to exactly the time given, whatever the lateness', async () => {
    const run = startTest(counting({ eventTime: 't', lateness: 50 }));
    await run.send('in', { t: 1 }, { t: 15 });
    await run.advanceTo(9);
    expect(run.outputs.out).toEqual([]);
    await run.advanceTo(new Date(10));
    expect(run.outputs.out).toEqual(['10:1']);
    await run.end();
    expect(run.outputs.out).toEqual(['10:1', '20:1']);
  });

  test('gives records without an event time the time of the last clock move', async () => {
    const run = startTest(counting({}));
    await run.send('in', {});
    await run.advanceTo(25);
    await run.send('in', {}, {});
    await run.end();
    expect(run.outputs.out).toEqual(['10:1', '30:2']);
  });

  test('moves and ends one source at a time', async () => {
    const pipeline = new Pipeline('test');
    const [a, b] = ['a', 'b'].map((name) => pipeline.source<number>(name, { eventTime: (t) => t }));
    a.union('both', b).batch('recent', { time: '5ms' }).sink('out');
    const run = startTest(pipeline);
    await run.send('a', 1);
    await run.advanceTo(100, 'a');
    expect(run.outputs.out).toEqual([]);
    await run.end('b');
    expect(run.outputs.out).toEqual([[1]]);
    await expect(run.send('b', 2)).rejects.toThrow('Source "b" has ended');
    await expect(run.advanceTo(Number.NaN)).rejects.toThrow('epoch milliseconds');
  });

  test('keeps the order of calls that are not awaited', async () => {
    const run = startTest(counting({ eventTime: 't' }));
    await Promise.all([run.send('in', { t: 1 }, { t: 2 }, { t: 3 }), run.advanceTo(10), run.send('in', { t: 4 })]);
    expect({ out: run.outputs.out, late: run.counts.w.late }).toEqual({ out: ['10:3'], late: 1 });
  });
});
