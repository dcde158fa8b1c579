import { Pipeline, tumbling } from 'shardline';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { project } from '../support/cli.js';
import { at, chain, fail, runBothWays, through, timesOf } from './harness.js';

function fileOf(name: string, ...lines: string[]) {
  return `${project({ [name]: `${lines.join('\n')}\n` })}/${name}`;
}

describe('a source', () => {
  test('applies format, columns, parse, schema and eventTime in that order', async () => {
    const file = fileOf('in.txt', 'when,ok,note', '2,true,007', '3,false,x', ',true,y');
    const pipeline = new Pipeline('test');
    const records = pipeline.source('in', {
      format: 'csv',
      columns: { when: 'number', ok: 'boolean' },
      parse: (raw) => ((raw as { ok: boolean }).ok ? (raw as never) : undefined),
      schema: z.object({ when: z.number(), note: z.string() }).transform(({ when, note }) => ({ t: when * 10, note })),
      eventTime: 't',
      timeUnit: 's',
    });
    records.sink('out');
    timesOf(records).sink('times');
    const { outputs, dead, counts } = await runBothWays(pipeline, { in: file });
    expect(outputs).toEqual({ out: [{ t: 20, note: '007' }], times: [20_000] });
    expect(dead).toMatchObject([{ step: 'in', code: 'schema', origin: { file, line: 4 } }]);
    expect(counts.in.skipped).toBe(1);
  });

  test('gives each line of text as a string, blank ones too', async () => {
    const pipeline = chain((s) => s, { format: 'text' });
    expect((await runBothWays(pipeline, { in: fileOf('in.jsonl', '{"a":1}', '', 'é\r') })).out).toEqual([
      '{"a":1}',
      '',
      'é',
    ]);
  });

  test('without a format goes by the extension, and else reads JSON Lines', async () => {
    const read = async (name: string) =>
      (
        await runBothWays(
          chain((s) => s),
          { in: fileOf(name, '1', '2') },
        )
      ).out;
    expect(await read('in.CSV')).toEqual([{ 1: '2' }]);
    expect(await read('in.data')).toEqual([1, 2]);
  });

  test('takes a schema that answers asynchronously', async () => {
    const schema = z.number().refine(async (n) => n !== 2);
    const { out, dead } = await through([1, 2, 3], (s) => s, { schema });
    expect(out).toEqual([1, 3]);
    expect(dead).toMatchObject([{ code: 'schema', record: 2 }]);
  });

  test('gives parse each row as it was read, though rows are looked at early to order several sources', async () => {
    const pipeline = new Pipeline('test');
    const parse = (row: { t: number }) => Object.assign(row, { t: row.t * 10 });
    const [a, b] = ['a', 'b'].map((name) => pipeline.source(name, { columns: { t: 'number' }, parse, eventTime: 't' }));
    a.union('both', b).sink('out');
    const { out } = await runBothWays(pipeline, { a: fileOf('a.csv', 't', '1', '3'), b: fileOf('b.csv', 't', '2') });
    expect(out).toEqual(at(10, 20, 30));
  });

  test('skips only undefined from parse, not other falsy values', async () => {
    const parse = (raw: unknown) => (raw === 'skip' ? undefined : raw);
    expect((await through<unknown, unknown>([0, 'skip', null, '', false], (s) => s, { parse })).out).toEqual([
      0,
      null,
      '',
      false,
    ]);
  });
});

describe('a dead letter', () => {
  test('is one line of step, code, reason, origin and record, with no stack', async () => {
    const file = fileOf('in.jsonl', '', '{"n":1}');
    const pipeline = chain((s) => s.map('wrap', (r) => [r]).map('check', () => fail('too small')));
    const { deadLetters } = await runBothWays(pipeline, { in: file });
    const letter = { step: 'check', code: 'error', reason: 'too small', origin: { file, line: 2 }, record: [{ n: 1 }] };
    expect(deadLetters).toBe(`${JSON.stringify(letter)}\n`);
  });

  test('is made of each bad line before a keyed step, and the good lines go on', async () => {
    const file = fileOf('in.jsonl', '{"n":1}', '{oops', '"text"', 'null', '{"n":2}');
    const pipeline = chain<{ n: number }, number>((s) =>
      s.scan('keyed', { partitionBy: 'n', init: () => 0, step: (_, r) => [0, r.n] }),
    );
    const { out, dead } = await runBothWays(pipeline, { in: file });
    expect(out).toEqual([1, 2]);
    expect(dead.map(({ origin, record }) => [origin.line, record])).toEqual([
      [2, '{oops'],
      [3, 'text'],
      [4, null],
    ]);
  });

  test('has a reason whatever was thrown', async () => {
    const { dead } = await through(['plain', { status: 503 }, null], (s) =>
      s.map('throw', (thrown) => {
        throw thrown;
      }),
    );
    expect(dead.map((letter) => letter.reason)).toEqual(['plain', '{"status":503}', 'null']);
  });
});

describe('on_error', () => {
  const pipeline = new Pipeline('test');
  const numbers = pipeline.source<number>('in');
  numbers.sink('before');
  numbers
    .map('first', (n) => (n === 3 ? fail('three') : n))
    .map('second', (n) => (n === 2 ? fail('two') : n))
    .sink('out');
  numbers.sink('after');
  const under = (settings?: object) => runBothWays(pipeline, { in: [1, 2, 3, 4] }, settings && { pipeline: settings });

  test('is dead_letter by default, with letters in the order of the input', async () => {
    const { state, out, dead } = await under();
    expect({ state, out, steps: dead.map((letter) => letter.step) }).toEqual({
      state: 'done',
      out: [1, 4],
      steps: ['second', 'first'],
    });
  });

  test('skip drops the record and counts it', async () => {
    const { out, dead, counts } = await under({ on_error: 'skip' });
    expect({ out, dead }).toEqual({ out: [1, 4], dead: [] });
    expect(counts).toMatchObject({ first: { skipped: 1, dead: 0 }, second: { skipped: 1, dead: 0 } });
  });

  test('fail leaves in every sink exactly what came before the failure', async () => {
    const { state, outputs, error } = await under({ on_error: 'fail' });
    expect({ state, outputs }).toEqual({ state: 'failed', outputs: { before: [1, 2], out: [1], after: [1] } });
    expect(error).toMatch(/"second".*two/s);
  });

  test("of a step overrides the pipeline's", async () => {
    const { state, outputs, dead } = await under({
      on_error: 'fail',
      segments: [{ steps_config: { second: { on_error: 'dead_letter' } } }],
    });
    expect({ state, outputs }).toEqual({ state: 'failed', outputs: { before: [1, 2, 3], out: [1], after: [1, 2] } });
    expect(dead).toMatchObject([{ step: 'second', record: 2 }]);
  });

  test('fail closes no window that was still open', async () => {
    const windows = chain<{ t: number }, unknown>(
      (s) => s.aggregate('w', { window: tumbling('10ms'), fields: () => ({}) }),
      { eventTime: 't' },
    );
    const { out } = await runBothWays(windows, { in: [...at(1, 11), 'bad'] }, { pipeline: { on_error: 'fail' } });
    expect(out).toEqual([{ windowStart: 0, windowEnd: 10 }]);
  });
});
