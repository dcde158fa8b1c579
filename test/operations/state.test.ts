import { join } from 'node:path';
import { countWindow, Pipeline, session, sliding, tumbling } from 'shardline';
import { getState, listState } from 'shardline/client';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import shop from '../fixtures/savepoint/v1/pipeline.js';
import { jsonl, parseJsonl, project, shardline, until } from '../support/cli.js';
import { emulated } from './emulated.js';

const SHOP = { savepoint: 'test/fixtures/savepoint/v1/savepoint' };

async function listed(pipeline, options) {
  const keys = [];
  for await (const key of listState(pipeline, options)) keys.push(key);
  return keys;
}

/** A pipeline of what `build` adds to one source, and a savepoint of it after these records. */
async function saved(build, records) {
  const pipeline = new Pipeline('looked-at');
  build(pipeline.source('in', { eventTime: 't', lateness: 20 })).sink('out');
  const savepoint = join(project(), 'savepoint');
  const { error } = await run(pipeline, { inputs: { in: { records } }, savepoint, parallelism: 3 }).wait();
  expect(error).toBeUndefined();
  return { pipeline, savepoint, get: (key) => getState(pipeline, { savepoint, key }) };
}

test('each step that holds a key gives its state and timers, or its rows so far', async () => {
  const key = { shop: 'b' };
  expect(await getState(shop, { ...SHOP, key })).toEqual([
    { step: 'totals', key, windows: [{ shop: 'b', windowStart: 100, windowEnd: 200, sales: 1, cents: 9 }] },
    { step: 'watch', key, state: { sales: 1, due: 620 }, timers: [620] },
    { step: 'refunded', key, state: { left: [{ t: 120, shop: 'b', cents: 9 }], right: [] }, timers: [] },
  ]);
  expect(await getState(shop, { ...SHOP, key: { id: 'b' } })).toEqual([
    { step: 'shops', key: { id: 'b' }, state: { id: 'b', owner: 'Bo' }, timers: [] },
  ]);
  expect(await getState(shop, { ...SHOP, key, step: 'watch' })).toHaveLength(1);
  expect(await getState(shop, { ...SHOP, key: { shop: 'nobody' } })).toEqual([]);
});

test.each([
  [{ key: { shp: 'a' } }, /a key that includes "shp"\. State is kept in "totals" by \(shop\)/],
  [{ key: 'a' }, /must be an object of its fields/],
  [{ key: { shop: [] } }, /field "shop" must be a string/],
  [{ key: { shop: 'a' }, step: 'rows' }, /No step "rows" keeps state/],
])('%j is refused', (options, message) => expect(getState(shop, { ...SHOP, ...options })).rejects.toThrow(message));

const [first, second, other] = [
  { t: 11, k: 'a', v: 4 },
  { t: 16, k: 'a', v: 8 },
  { t: 17, k: 'b', v: 1 },
];
const mean =
  (window, more = {}) =>
  (s) =>
    s.aggregate('it', { partitionBy: 'k', window, fields: (a) => ({ mean: a.mean('v') }), ...more });
const row = (windowStart, windowEnd, mean) => ({ k: 'a', windowStart, windowEnd, mean });
const pair = { on: 'k', combine: () => 0 };
const pattern = [{ as: 'three', where: () => true, times: 3 }];

test.each([
  ['sliding windows', mean(sliding(10, 5)), { windows: [row(5, 15, 4), row(10, 20, 6), row(15, 25, 8)] }],
  ['revised windows', mean(tumbling(10), { early: 5 }), { windows: [row(10, 20, 6)] }],
  ['sessions', mean(session(6)), { windows: [row(11, 22, 6)] }],
  ['count windows', mean(countWindow(5)), { windows: [{ k: 'a', mean: 6 }] }],
  ['distinct', (s) => s.distinct('it', { partitionBy: 'k' }), { state: true }],
  ['reorder', (s) => s.reorder('it', { partitionBy: 'k' }), { state: { held: [first, second] } }],
  [
    'match',
    (s) => s.match('it', { partitionBy: 'k', within: 99, pattern }),
    { state: { held: [first, second], taken: [] } },
  ],
  [
    'join',
    (s) =>
      s.join(
        'it',
        s.filter('big', ({ v }) => v > 5),
        { ...pair, within: 9 },
      ),
    { state: { left: [first, second], right: [second] } },
  ],
  [
    'lookup',
    (s) =>
      s.lookup(
        'it',
        s.filter('big', ({ v }) => v > 5),
        pair,
      ),
    { state: { held: [first, second], versions: [second] } },
  ],
])('the state of %s can be looked at', async (_, build, view) => {
  const { get } = await saved(build, [first, second, other]);
  expect(await get({ k: 'a' })).toEqual([
    { step: 'it', key: { k: 'a' }, ...('state' in view && { timers: [] }), ...view },
  ]);
});

test('a global state has the empty key', async () => {
  const { get } = await saved((s) => s.batch('it', { size: 9 }), [first]);
  expect(await get({})).toEqual([{ step: 'it', key: {}, state: { held: [first] }, timers: [] }]);
});

test('a part of a key finds every key that has it, and JSON stands for dates, bigints and paths', async () => {
  const day = new Date('2026-01-02T00:00:00Z');
  const records = [7n, 7n, 8n].map((id, at) => ({ t: 1, card: { id }, day: at === 1 ? null : day }));
  const { get } = await saved((s) => s.distinct('it', { partitionBy: ['card.id', 'day'] }), records);
  expect(await get({ card: { id: 7 } })).toHaveLength(2);
  expect(await get({ 'card.id': '7' })).toEqual([]);
  expect(await get({ day: day.toISOString(), 'card.id': 8 })).toMatchObject([{ key: { 'card.id': 8n, day } }]);
});

test('a listing has each key once with its size, and can go on after any of them', async () => {
  const records = Array.from({ length: 60 }, (_, k) => ({ t: 1, k }));
  const build = (s) =>
    s
      .distinct('new', { partitionBy: 'k' })
      .scan('pad', { partitionBy: 'k', init: () => '', step: (_, { k }) => ['x'.repeat(100 * k), k] });
  const { pipeline, savepoint } = await saved(build, records);
  const all = await listed(pipeline, { savepoint });
  const namesOf = (keys) => keys.map(({ step, key }) => `${step} ${key.k}`);
  expect(namesOf(all).sort()).toEqual(records.flatMap(({ k }) => [`new ${k}`, `pad ${k}`]).sort());
  for (const { key, bytes } of all.slice(60)) expect(Math.floor(bytes / 100)).toBe(key.k);
  for (const at of [0, 31, 59, 119]) {
    expect(namesOf(await listed(pipeline, { savepoint, after: all[at].cursor() }))).toEqual(namesOf(all.slice(at + 1)));
  }
  await expect(listed(pipeline, { savepoint, after: 'x' })).rejects.toThrow(/not one that a listing/);
});

const COUNTER = `import { Pipeline } from 'shardline';
const pipeline = new Pipeline('counter');
pipeline.source('in').scan('count', { partitionBy: 'k', init: () => 0, step: (n) => [n + 1, n + 1] }).sink('out');
export default pipeline;`;

test('the commands carry state over threads through a savepoint, and read a state directory', async () => {
  const cwd = project({ 'p.js': COUNTER, 'in.jsonl': jsonl([...'abaca'].map((k) => ({ k }))) });
  const command = (line: string) => shardline(line.split(' '), { cwd });
  await command('run p.js --input in.jsonl --parallelism 2 --savepoint one');
  const second = await command('run p.js --input in.jsonl --parallelism 3 --from-savepoint one --state-dir state');
  expect(parseJsonl(second.stdout)).toEqual([4, 2, 5, 2, 6]);
  const got = await command('state get p.js --key {"k":"a"} --state-dir state');
  expect(got).toMatchObject({ code: 0, stdout: '{"step":"count","key":{"k":"a"},"state":6,"timers":[]}\n' });
  const page = await command('state list p.js --savepoint one --limit 2');
  const rest = await command(`state list p.js --savepoint one ${/--after \S+/.exec(page.stderr)}`);
  expect([page, rest].map(({ stdout }) => parseJsonl(stdout).length)).toEqual([2, 1]);
  expect(
    parseJsonl(page.stdout + rest.stdout)
      .map(({ key }) => key.k)
      .sort(),
  ).toEqual(['a', 'b', 'c']);
});

test("a served pipeline's lanes are read while it runs, and from its state directory when it has stopped", async () => {
  const { cwd, emulator, endpoint, ok } = await emulated({ 'p.ts': COUNTER }, [
    '--parallelism',
    '3',
    '--state-dir',
    'state',
  ]);
  const pipeline = new Pipeline('counter');
  pipeline
    .source('in')
    .scan('count', { partitionBy: 'k', init: () => 0, step: (n) => [n + 1, n + 1] })
    .sink('out');
  const keys = Array.from({ length: 40 }, (_, k) => k);
  await ok(['put', 'p.ts'], jsonl([...keys, 7].map((k) => ({ k }))));
  await until(async () =>
    (await getState(pipeline, { endpoint, key: { k: 7 } })).some((it) => 'state' in it && it.state === 2),
  );
  await until(async () => (await listed(pipeline, { endpoint })).length >= keys.length);
  const { stdout } = await ok(['state', 'list', 'p.ts']);
  expect(
    parseJsonl(stdout)
      .map(({ key }) => key.k)
      .sort((a, b) => a - b),
  ).toEqual(keys);
  emulator.child.kill('SIGINT');
  await emulator.exited;
  const stopped = await shardline(['state', 'get', 'p.ts', '--key', '{"k":7}', '--state-dir', 'state'], { cwd });
  expect(stopped).toMatchObject({ code: 0, stdout: '{"step":"count","key":{"k":7},"state":2,"timers":[]}\n' });
});
