import { Pipeline, session, sliding, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { runTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { seeds } from '../property/compare.js';
import { jsonl, project, shardline } from '../support/cli.js';
import { at, chain } from './harness.js';

/** The notes, which must be the same from one thread, from lanes and from the testing kit. */
async function notesOf(pipeline, arrays, batchSize = 7) {
  const inputs = Object.fromEntries(Object.entries(arrays).map(([source, records]) => [source, { records }]));
  const { notes } = await run(pipeline, { inputs, sequential: true }).wait();
  expect((await run(pipeline, { inputs, parallelism: 3, batchSize }).wait()).notes).toEqual(notes);
  expect((await runTest(pipeline, arrays, { repeat: false })).notes).toEqual(notes);
  return notes;
}

const many = (count, record) => Array.from({ length: count }, (_, n) => record(n));
const counting = (window, lateness = 0) =>
  chain((s) => s.aggregate('count', { partitionBy: 'k', window, fields: (a) => ({ n: a.count() }) }), {
    eventTime: 't',
    lateness,
  });

describe('a field that is mostly missing is named, with its count,', () => {
  const records = many(200, (t) => ({ t, k: t % 5, v: t < 60 ? 1 : null }));
  const window = tumbling(50);

  test.each([
    ['distinct', (s) => s.distinct('it', { partitionBy: 'id' })],
    ['scan', (s) => s.scan('it', { partitionBy: ['k', 'id'], init: () => 0, step: (n) => [n, n] })],
    ['process', (s) => s.process('it', { partitionBy: 'id', init: () => 0, onRecord: () => {} })],
    ['aggregate', (s) => s.aggregate('it', { partitionBy: 'id', window, fields: (a) => ({ id2: a.last('id') }) })],
  ])('as the key of %s', async (_, build) => {
    expect(await notesOf(chain(build, { eventTime: 't' }), { in: records })).toEqual([
      expect.stringContaining('step "it" found the key field "id" missing or null in 200 of 200 records.'),
    ]);
  });

  test('once for all the aggregates that read it, and for a function that finds nothing', async () => {
    const fields = (a) => ({ low: a.min('v'), high: a.max('v'), cents: a.sum((r) => r.cent), t: a.last('t') });
    const pipeline = chain((s) => s.aggregate('it', { partitionBy: 'k', window, fields }), { eventTime: 't' });
    expect(await notesOf(pipeline, { in: records })).toEqual([
      expect.stringContaining('the field "v" missing or null in 140 of 200 records'),
      expect.stringContaining('the function of "cents" in 200 of 200 records'),
    ]);
  });

  test('against the records of its own side of a join', async () => {
    const pipeline = new Pipeline('test');
    const [left, right] = ['left', 'right'].map((name) => pipeline.source(name, { eventTime: 't' }));
    left.join('it', right, { on: 'k', within: 5, combine: () => 1 }).sink('out');
    expect(await notesOf(pipeline, { left: records, right: at(1, 2, 3) })).toEqual([
      expect.stringContaining('"k" missing or null in 3 of 3 records of its right input'),
    ]);
  });

  test('but not when half of the records have it', async () => {
    const half = many(200, (id) => (id % 2 ? { id } : {}));
    expect(
      await notesOf(
        chain((s) => s.distinct('it', { partitionBy: 'id' })),
        { in: half },
      ),
    ).toEqual([]);
  });
});

describe('late records are explained', () => {
  test('by the record that jumped ahead, not by the latest one', async () => {
    const records = many(500, (n) => ({ k: n % 3, t: n === 99 ? 300_000 : n * 1000 }));
    expect(await notesOf(counting(tumbling('10s')), { in: records })).toEqual([
      'step "count" had 200 late records. The record at in:100 moved the clock furthest ahead of them, to ' +
        `1970-01-01T00:05:00.000Z. If its time is right, a lateness: '4m' on source "in" would have let them in.`,
    ]);
  });

  test.each(seeds(12))('with a lateness that is enough and not much more, for seed %i', async (seed) => {
    const random = new Random(seed);
    const window = random.pick([tumbling(1000), sliding(3000, 1000), session(700)]);
    const spread = random.pick([20_000, 3_000_000, 2_000_000_000]);
    const records = many(150, () => ({ k: random.int(0, 3), t: random.int(0, spread) }));
    const notes = await notesOf(counting(window, 500), { in: records }, random.pick([1, 9, 1000]));
    const lateness = /lateness: '(\w+)'/.exec(notes.join())[1];
    const { counts } = await runTest(counting(window, lateness), { in: records });
    expect(counts.count.late).toBe(0);

    const behind = records.map(({ t }, n) => Math.max(...records.slice(0, n + 1).map((it) => it.t)) - t);
    const { sizeMs } = tumbling(lateness);
    expect(sizeMs).toBeGreaterThanOrEqual(Math.max(...behind));
    expect(sizeMs).toBeLessThanOrEqual(1.2 * Math.max(...behind));
  });

  test('only when there are any', async () => {
    expect(await notesOf(counting(tumbling(100)), { in: [50, 10].map((t) => ({ t, k: 1 })) })).toEqual([]);
  });
});

test.each([['run', '--sequential'], ['run', '--parallelism', '2'], ['emulate']])(
  '%s %s ends with the notes',
  async (...command) => {
    const pipeline = `import { Pipeline, tumbling } from 'shardline';
    const pipeline = new Pipeline('p');
    pipeline.source('in', { eventTime: 't' })
      .aggregate('sum', { partitionBy: 'k', window: tumbling('1h'), fields: (a) => ({ cents: a.sum('cent') }) }).sink('out');
    export default pipeline;`;
    const dates = many(20, (n) => `${n === 14 ? 2062 : 2026}-01-01T${String(n).padStart(2, '0')}:00:00Z`);
    const cwd = project({ 'p.js': pipeline, 'in.jsonl': jsonl(dates.map((t, k) => ({ t, k, cents: 1 }))) });
    const { code, stderr } = await shardline([...command, 'p.js', '--input', 'in.jsonl'], { cwd });
    expect(code).toBe(3);
    expect(stderr).toContain('the field "cent" missing or null in 15 of 20 records');
    expect(stderr).toMatch(
      /5 late records\. The record at in\.jsonl:15 .* 2062-01-01T14:00:00\.000Z.* lateness: '13149d'/,
    );
  },
);
