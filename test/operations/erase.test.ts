import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pipeline } from 'shardline';
import { eraseState } from 'shardline/client';
import { expect, test } from 'vitest';
import { findDeployment } from '../../dist/operations/find.js';
import { jsonl, parseJsonl, project, shardline } from '../support/cli.js';
import { holdsText } from '../support/stored-text.js';
import { emulated } from './emulated.js';

const GONE = 'gone@example.com';
const KEY = ['--key', JSON.stringify({ user: GONE })];

const PIPELINE = `
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('shop');
pipeline
  .source('orders')
  .scan('totals', {
    partitionBy: 'user',
    init: () => 0,
    step(sum, { user, n }) {
      if (n < 0) throw new Error(user + ' cannot pay that');
      return [sum + n, { sum: sum + n }];
    },
  })
  .scan('rows', { init: () => 0, step: (count, { sum }) => [count + 1, sum] })
  .sink('out');
export default pipeline;`;

const orders = (...pairs: [string, number][]) => jsonl(pairs.map(([user, n]) => ({ user, n })));
const BEFORE = orders([GONE, 1], ['kept', 10], [GONE, -1], [GONE, 2]);
const AFTER = orders([GONE, 4], ['kept', 10]);
const filesHolding = (folder: string) =>
  readdirSync(folder).filter((name) => holdsText(readFileSync(join(folder, name)), GONE));

test('state erase takes a key out of a served pipeline, its table and its bucket', async () => {
  const { ok, endpoint } = await emulated({ 'p.ts': PIPELINE }, ['--parallelism', '2']);
  const { table, blobs } = (await findDeployment('shop', { endpoint })).store;
  const places = async () => {
    const items = [...(await table.scan())].map(([key, { data }]) => [key, data] as const);
    const objects = await Promise.all((await blobs.list('')).map(async (it) => [it, await blobs.get(it)] as const));
    return [...items, ...objects].flatMap(([name, bytes]) => (bytes && holdsText(bytes, GONE) ? name : []));
  };
  await ok(['put', 'p.ts'], BEFORE);
  await ok(['tail', 'shop', '--limit', '3']);
  expect(await places()).not.toEqual([]);

  const { stderr } = await ok(['state', 'erase', 'p.ts', ...KEY]);
  expect(stderr).toContain('Erased 1 key in "totals".\nNot searched: "rows", whose key does not include "user".\n');
  expect(stderr).toMatch(
    /Redacted 1 dead letter\.\nThese may still hold the key:\n {2}stream shop-orders, until 2\d{3}-/,
  );
  expect(await places()).toEqual([]);
  await ok(['put', 'p.ts'], AFTER);
  expect(parseJsonl((await ok(['tail', 'shop', '--from', '3', '--limit', '2'])).stdout)).toEqual([4, 20]);
});

test('a savepoint goes on without the key, and a key that no step has is refused', async () => {
  const cwd = project({ 'p.ts': PIPELINE, 'a.jsonl': BEFORE, 'b.jsonl': AFTER });
  const savepoint = join(cwd, 'saved');
  await shardline(['run', 'p.ts', '--input', 'a.jsonl', '--savepoint', 'saved'], { cwd });
  expect(filesHolding(savepoint)).not.toEqual([]);
  const misspelt = await shardline(['state', 'erase', 'p.ts', '--key', '{"usr":1}', '--savepoint', 'saved'], { cwd });
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringContaining('Nothing was erased') });

  const named = (name: string) => {
    const pipeline = new Pipeline(name);
    pipeline.source('orders').sink('out');
    return pipeline;
  };
  const key = { user: GONE };
  await expect(eraseState(named('other'), { key, savepoint })).rejects.toThrow('belongs to the pipeline "shop"');
  await expect(eraseState(named('shop'), { key: {}, savepoint })).rejects.toThrow('at least one field');
  expect(await eraseState(named('shop'), { key, savepoint })).toMatchObject({
    steps: [{ step: 'totals', keys: 1 }],
    notSearched: ['rows'],
  });
  expect(filesHolding(savepoint)).toEqual([]);
  const { stdout } = await shardline(['run', 'p.ts', '--input', 'b.jsonl', '--from-savepoint', 'saved'], { cwd });
  expect(parseJsonl(stdout)).toEqual([4, 20]);
});

test('a run resumes from its state directory without the key', async () => {
  const cwd = project({ 'p.ts': PIPELINE, 'a.jsonl': BEFORE, 'b.jsonl': AFTER });
  const run = () =>
    shardline(
      ['run', 'p.ts', '--input', 'a.jsonl', '--output', 'out.jsonl', '--state-dir', 'state', '--savepoint', 's'],
      { cwd },
    );
  const erase = () => shardline(['state', 'erase', 'p.ts', ...KEY, '--state-dir', 'state'], { cwd });
  expect(await erase()).toMatchObject({ code: 2, stderr: expect.stringContaining('no checkpoint in state') });
  await run();
  expect(filesHolding(join(cwd, 'state'))).not.toEqual([]);
  expect((await erase()).stderr).toContain('Erased 1 key in "totals".');
  expect(filesHolding(join(cwd, 'state'))).toEqual([]);
  await run();
  const { stdout } = await shardline(['run', 'p.ts', '--input', 'b.jsonl', '--from-savepoint', 's'], { cwd });
  expect(parseJsonl(stdout)).toEqual([4, 20]);
});
