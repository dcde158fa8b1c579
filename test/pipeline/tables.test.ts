import { join } from 'node:path';
import { Pipeline, type Stream, type Table, type TableOptions, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { runTest, startTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { TableRows } from '../../dist/state/table-rows.js';
import { Random } from '../../examples/random.js';
import { jsonl, parseJsonl, project } from '../support/cli.js';
import { runBothWays } from './harness.js';

type Row = { id?: unknown; v?: number; gone?: boolean };
type Event = { shop?: unknown; t?: number };

function enriching<Out>(
  options: Partial<TableOptions<Row>>,
  build: (events: Stream<Event>, table: Table<Row>) => Stream<Out>,
) {
  const pipeline = new Pipeline('tables');
  const events = pipeline.source<Event>('in');
  build(events, pipeline.table<Row>('shops', { key: 'id', deleted: (row) => row.gone, ...options })).sink('out');
  return pipeline;
}
const byKey = (events: Stream<Event>, table: Table<Row>) =>
  events.enrich('one', table, { on: 'shop', combine: (_, row) => row?.v ?? null });
const whole = (events: Stream<Event>, table: Table<Row>) =>
  events.enrich('all', table, { combine: (_, rows) => rows.map(({ id, v }) => `${id}${v}`).join(' ') });

const CHANGES = [
  { id: 'a', v: 1 },
  { id: 'b', v: 2 },
  { id: 'c', v: 3 },
  { id: 'a', gone: true },
  { id: 'b', v: 4 },
  { id: 'a', v: 5 },
  { id: 'c', gone: true },
  { id: 'd', gone: true },
];

describe('enrich', () => {
  test('gives the latest row of the key, though the table is declared after the stream', async () => {
    const events = [...'abcd'].map((shop) => ({ shop }));
    const { out, counts } = await runBothWays(enriching({}, byKey), { in: events, shops: CHANGES });
    expect(out).toEqual([5, 4, null, null]);
    expect([counts.shops.in, counts.one.in, counts.one.out]).toEqual([8, 4, 4]);
  });

  test('without `on` gives all rows: an update keeps its place, and a key that is added again goes last', async () => {
    const { out, counts } = await runBothWays(enriching({}, whole), { in: [{}, {}, {}], shops: CHANGES });
    expect(out).toEqual(['b4 a5', 'b4 a5', 'b4 a5']);
    expect(counts.all.in).toBe(3);
  });

  test('matches no null key, and a row that can have no key is one dead letter', async () => {
    const shops = [{ v: 1 }, { id: { deep: 1 }, v: 2 }, 'text'];
    const { out, dead } = await runBothWays(enriching({}, byKey), { in: [{}, { shop: null }], shops });
    expect(out).toEqual([null, null]);
    expect(dead.map(({ step, code, record }) => [step, code, record])).toEqual([
      ['shops', 'key', shops[1]],
      ['shops', 'key', 'text'],
    ]);
  });

  test('takes paths and several fields as the key', async () => {
    const pipeline = new Pipeline('paths');
    const table = pipeline.table<{ card: { id: number }; zone: string; n: number }>('cards', {
      key: ['card.id', 'zone'],
    });
    pipeline
      .source<{ by: { card: number }; where: string }>('in')
      .enrich('one', table, { on: ['by.card', 'where'], combine: (_, row) => row?.n ?? 0 })
      .sink('out');
    const cards = [1, 2, 3, 4, 5, 6].map((n) => ({ card: { id: n % 3 }, zone: n > 3 ? 'eu' : 'us', n }));
    const events = [2, 0, 7].flatMap((card) => ['eu', 'us'].map((where) => ({ by: { card }, where })));
    expect((await runBothWays(pipeline, { cards, in: events })).out).toEqual([5, 2, 6, 3, 0, 0]);
  });

  test('gives every record the same read-only array until the table changes', async () => {
    const seen = new Set<unknown>();
    const pipeline = enriching({}, (events, table) =>
      events.enrich('all', table, { stateless: true, combine: (_, rows) => seen.add(rows) && Object.isFrozen(rows) }),
    );
    const inputs = { in: { records: [{}, {}, {}] }, shops: { records: CHANGES } };
    expect((await run(pipeline, { inputs, parallelism: 1 }).wait()).outputs.out).toBe('true\ntrue\ntrue\n');
    expect(seen.size).toBe(1);
  });

  test('notes when most records find no row', async () => {
    const { notes } = await runTest(enriching({}, byKey), { shops: [{ id: '7', v: 1 }], in: [{ shop: 7 }] });
    expect(notes).toEqual([expect.stringContaining('step "one" found no row of table "shops" for 1 of 1 record')]);
  });

  test('a combine that changes a row is caught by the testing kit', async () => {
    const pipeline = enriching({}, (events, table) =>
      events.enrich('one', table, { on: 'shop', combine: (_, row) => Object.assign(row ?? {}, { v: 0 }) }),
    );
    await expect(runTest(pipeline, { shops: CHANGES, in: [{ shop: 'a' }] })).rejects.toThrow('changed the record');
  });
});

test('a table that is never fed holds no clock back, and needs no event time', async () => {
  const pipeline = new Pipeline('clock');
  const table = pipeline.table<Row>('shops', { key: 'id' });
  pipeline
    .source<Event>('in', { eventTime: 't' })
    .enrich('one', table, { on: 'shop', combine: (event) => event })
    .aggregate('count', { window: tumbling(10), fields: (a) => ({ n: a.count() }) })
    .sink('out');
  pipeline.validate();
  const running = startTest(pipeline);
  await running.send('in', { t: 1 }, { t: 2 }, { t: 10 });
  expect(running.outputs.out).toEqual([{ windowStart: 0, windowEnd: 10, n: 2 }]);
  await running.end('shops');
  await running.send('in', { t: 11 }, { t: 20 });
  expect(running.outputs.out.at(-1)).toEqual({ windowStart: 10, windowEnd: 20, n: 2 });
});

describe('snapshots', () => {
  const dir = project({
    'first.jsonl': jsonl(CHANGES),
    'second.csv': 'id,v\nz,1\nb,2\n',
    'empty.jsonl': '',
    'keyless.csv': 'name,v\nz,1\n',
  });
  const runOver = (snapshots: boolean, ...files: string[]) => {
    const inputs = { in: { records: [{}] }, shops: files.map((file) => join(dir, file)) };
    return run(enriching({ snapshots }, whole), { inputs, parallelism: 3, batchSize: 1 }).wait();
  };

  test.each([
    [false, ['first.jsonl', 'second.csv'], 'b2 a5 z1'],
    [true, ['first.jsonl', 'second.csv'], 'z1 b2'],
    [true, ['first.jsonl', 'empty.jsonl'], ''],
    [true, ['empty.jsonl', 'empty.jsonl', 'second.csv', 'first.jsonl'], 'b4 a5'],
  ])('with snapshots: %s, the files %j give "%s"', async (snapshots, files, expected) => {
    expect(parseJsonl((await runOver(snapshots, ...files)).outputs.out)).toEqual([expected]);
  });

  test("a CSV file without the key's column is refused", async () => {
    expect((await runOver(true, 'keyless.csv')).error?.message).toMatch(/keyless\.csv.*"id"/);
  });

  test('in a test, replace gives a snapshot and send changes it', async () => {
    const running = startTest(enriching({ snapshots: true }, whole));
    await running.replace('shops', CHANGES);
    await running.send('shops', { id: 'x', v: 9 });
    await running.send('in', {});
    await running.replace('shops', [{ id: 'y', v: 1 }]);
    await running.send('in', {});
    expect(running.outputs.out).toEqual(['b4 a5 x9', 'y1']);
    await expect(startTest(enriching({}, whole)).replace('shops', [])).rejects.toThrow('snapshots: true');
  });
});

describe("a table's saved rows", () => {
  test.each([1, 2, 3, 4, 5])(
    'seed %i: the saves of two copies, one after the other, give the rows of a plain Map',
    (seed) => {
      const random = new Random(seed);
      const copies = [new TableRows(), new TableRows()];
      const saves: unknown[][][] = [[], []];
      let [model, staged] = [new Map<number, number>(), undefined as Map<number, number> | undefined];
      for (let at = 0; at < 300; at++) {
        const [key, act] = [random.int(0, 9), random.int(0, 19)];
        for (const rows of copies) {
          if (act === 0) rows.openPart(null, 0);
          else if (act === 1 && staged) rows.closePart(true);
          else if (act < 7) rows.delete(key);
          else rows.put(key, at, [at]);
        }
        if (act === 0) staged = new Map();
        else if (act === 1 && staged) [model, staged] = [staged, undefined];
        else if (act < 7) (staged ?? model).delete(key);
        else (staged ?? model).set(key, at);
        if (!random.chance(0.3)) continue;

        const restored = new TableRows();
        for (const [copy, rows] of copies.entries()) {
          const all = random.chance(0.1);
          saves[copy] = [...(all ? [] : saves[copy]), ...structuredClone([...rows.entries(all)])];
          rows.markSaved();
          for (const entry of saves[copy]) restored.restore(entry as [number]);
        }
        expect(restored.all).toEqual([...model.values()]);
        restored.closePart(true);
        expect(restored.all).toEqual([...(staged ?? model).values()]);
      }
    },
  );

  test('a delta holds only what changed, and nothing is left of a replaced snapshot', () => {
    const rows = new TableRows();
    for (let key = 0; key < 1000; key++) rows.put(key, key, [key]);
    rows.markSaved();
    rows.put(5, 'new', [1000]);
    expect([...rows.entries(false)]).toHaveLength(1);
    rows.openPart(null, 0);
    rows.put(1, 'only', [1001]);
    rows.closePart(true);
    expect([[...rows.entries(false)].length, [...rows.entries(true)].length]).toEqual([2, 2]);
  });
});

test.each<[string, (pipeline: Pipeline, events: Stream<never>, table: Table<never>) => unknown]>([
  ['key must name the field', (pipeline) => pipeline.table('t', {} as never)],
  ['there is no option "eventTime"', (pipeline) => pipeline.table('t', { key: 'id', eventTime: 't' } as never)],
  ['snapshots must be true or false', (pipeline) => pipeline.table('t', { key: 'id', snapshots: 1 } as never)],
  ['deleted must be a function', (pipeline) => pipeline.table('t', { key: 'id', deleted: 'gone' } as never)],
  [
    'on names 2 fields, but the key of table "shops" is id',
    (_, events, table) => events.enrich('e', table, { on: ['a', 'b'], combine: String } as never),
  ],
  ['on names 0 fields', (_, events, table) => events.enrich('e', table, { on: [], combine: String } as never)],
  ['combine must be a function', (_, events, table) => events.enrich('e', table, {} as never)],
  [
    '"in" is a stream, and enrich takes a table',
    (_, events) => events.enrich('e', events as never, { combine: String }),
  ],
  [
    'enrich takes a table from pipeline.table(), and then',
    (_, events) => events.enrich('e', {} as never, { combine: String }),
  ],
  [
    'reads the table "shops", which only enrich can do',
    (_, events, table) => events.union('u', table as never).sink('out'),
  ],
  ['table "shops" is not used', (_, events) => events.sink('out')],
])('a mistake is named when the pipeline loads: %s', (message, build) => {
  const pipeline = new Pipeline('mistakes');
  expect(() => {
    build(pipeline, pipeline.source<never>('in'), pipeline.table('shops', { key: 'id' }) as Table<never>);
    pipeline.validate();
  }).toThrow(message);
});

test('an override can replace a table, but not change its key', async () => {
  const withKey = (key: string) =>
    enriching({}, byKey).override({
      match: 'shops',
      replace: (_, { pipeline }) => pipeline.table('shops', { key, parse: () => ({ id: 'a', v: 7 }) } as never),
    });
  expect((await runTest(withKey('id'), { shops: [{}], in: [{ shop: 'a' }] })).outputs.out).toEqual([7]);
  expect(() => withKey('v').validate()).toThrow('needs a table whose key is id');
});
