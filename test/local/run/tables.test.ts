import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pipeline } from 'shardline';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { jsonl, parseJsonl, project, until } from '../../support/cli.js';

type Row = { id: string; v: string };

/** Gives the row of the record's key, and then all rows. `suffix` renames the steps. */
function both(snapshots: boolean, suffix = ''): Pipeline {
  const pipeline = new Pipeline('tables');
  const events = pipeline.source<{ id: string }>('in');
  const table = pipeline.table<Row>('shops', { key: 'id', snapshots, deleted: (row) => row.v === '-' });
  events
    .enrich(`one${suffix}`, table, { on: 'id', combine: (_, row) => row?.v ?? '?' })
    .enrich(`all${suffix}`, table, { combine: (v, rows) => `${v}: ${rows.map(({ id, v }) => id + v).join(' ')}` })
    .sink('out');
  return pipeline;
}

function setUp(shops: string) {
  const dir = project({ 'shops.csv': shops, 'in.jsonl': '' });
  const [table, input, out] = ['shops.csv', 'in.jsonl', 'out.jsonl'].map((name) => join(dir, name));
  const lines = () => (existsSync(out) ? parseJsonl(readFileSync(out, 'utf8')) : []);
  const options = { inputs: { in: input, shops: table }, outputs: { out }, stateDir: join(dir, 'state'), batchSize: 2 };
  const add = (id: string) => appendFileSync(input, jsonl([{ id }]));
  return {
    table,
    add,
    lines,
    start: (pipeline: Pipeline, parallelism: number, follow = true) =>
      run(pipeline, { ...options, parallelism, follow }),
    /** Adds a record, and gives its result. */
    async ask(id: string) {
      const count = lines().length;
      add(id);
      return until(() => lines()[count]);
    },
  };
}

test('a followed table is read to its current end before the stream, also on resuming in other lanes', async () => {
  const { table, start, ask, add, lines } = setUp('id,v\nb,1\na,2\nc,3\n');
  const first = start(both(false), 3);
  expect(await ask('a')).toBe('2: b1 a2 c3');
  appendFileSync(table, 'b,-\na,4\nb,5\n');
  expect(await ask('b')).toBe('5: a4 c3 b5');
  first.cancel();
  expect((await first.wait()).error).toBeUndefined();

  add('d');
  add('a');
  appendFileSync(table, 'd,6\nc,-\n');
  const { error, counts } = await start(both(false, '-renamed'), 2, false).wait();
  expect([error, counts.shops.in]).toEqual([undefined, 8]);
  expect(lines().slice(2)).toEqual(['6: a4 b5 d6', '4: a4 b5 d6']);
});

test('a snapshot file is read again when it changes, and a damaged or missing one keeps the rows', async () => {
  const { table, start, ask, add, lines } = setUp('id,v\na,1\nb,2');
  const first = start(both(true), 2);
  expect(await ask('b')).toBe('2: a1 b2');
  writeFileSync(table, 'id,v\nc,3\na,4\n');
  expect(await ask('b')).toBe('?: c3 a4');
  writeFileSync(table, 'id,v\nz,1\nz,"cut');
  expect(await ask('a')).toBe('4: c3 a4');
  rmSync(table);
  expect(await ask('c')).toBe('3: c3 a4');
  first.cancel();
  expect((await first.wait()).warnings).toEqual([
    expect.stringMatching(/^Table "shops" keeps its rows\. Cannot read .*shops\.csv: line 3 cannot be read/),
    expect.stringMatching(/^Table "shops" keeps its rows\. .*no such file/),
  ]);

  writeFileSync(table, 'id,v\nc,3\na,4\n');
  const unchanged = start(both(true), 4);
  expect(await ask('a')).toBe('4: c3 a4');
  unchanged.cancel();
  expect((await unchanged.wait()).counts.shops.in).toBe(4);

  add('e');
  writeFileSync(table, 'id,v\ne,5\n');
  expect((await start(both(true), 1, false).wait()).error).toBeUndefined();
  expect(lines().at(-1)).toBe('5: e5');
});

test('a run that is stopped inside a snapshot goes on with it', async () => {
  const rows = Array.from({ length: 400 }, (_, n) => ({ id: `k${n}`, v: String(n) }));
  const { start, add, lines } = setUp(`id,v\n${rows.map(({ id, v }) => `${id},${v}\n`).join('')}`);
  add('k399');
  const stopping = both(true).override({
    match: 'shops',
    replace: (_, { pipeline }) =>
      pipeline.table<Row>('shops', {
        key: 'id',
        snapshots: true,
        stateless: true,
        deleted: ({ id }) => id === 'k100' && first.cancel(),
      }),
  });
  const first = start(stopping, 2, false);
  expect([(await first.wait()).state, lines()]).toEqual(['cancelled', []]);
  expect((await start(both(true), 3, false).wait()).counts.shops.in).toBe(400);
  expect(lines()).toEqual([`399: ${rows.map(({ id, v }) => id + v).join(' ')}`]);
});

test('a followed table that is overwritten ends the run, though the stream is still waited for', async () => {
  const { table, start, ask } = setUp('id,v\na,1\n');
  const running = start(both(false), 2);
  await ask('a');
  writeFileSync(table, 'id,v\n');
  expect((await running.wait()).error?.message).toMatch(/shops\.csv: it became shorter/);
});
