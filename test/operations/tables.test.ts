import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonl, parseJsonl, shardline, until } from '../support/cli.js';
import { emulated } from './emulated.js';

const PIPELINE = `
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('pay');
const shops = pipeline.table('shops', { key: 'id', snapshots: true });
const rules = pipeline.table('rules', { key: 'id', snapshots: true, format: 'csv' });
pipeline
  .source('in')
  .enrich('shop', shops, { on: 'shop', combine: (_, shop) => shop?.name })
  .enrich('check', rules, { combine: (name, all) => [name, all.length, all.at(-1)?.id] })
  .sink('out');
export default pipeline;`;
const CONFIG =
  'pipeline:\n  segments:\n    - steps_config:\n        shops: { bucket: reference, object: daily/shops.csv }\n';

test('an emulated pipeline reads an object when it changes, and takes a large file from put as one snapshot', async () => {
  const many = Array.from({ length: 6000 }, (_, n) => `r${n},${'x'.repeat(200)}\n`).join('');
  const files = { 'many.csv': `id,text\n${many}`, 'one.csv': 'id,text\nonly,x\n', 'bad.csv': 'id,text\na,b\nc,d,e\n' };
  const { cwd, endpoint, emulator, ok, run } = await emulated({ 'p.ts': PIPELINE, 'p.yaml': CONFIG, ...files });
  const upload = (body: string) => fetch(`${endpoint}/reference/daily/shops.csv`, { method: 'PUT', body });
  const send = () => ok(['put', 'p.ts', '--source', 'in'], jsonl([{ shop: 'a' }]));
  const results = async (count: number) =>
    until(() => parseJsonl(emulator.stdout).length >= count && parseJsonl(emulator.stdout));

  const { stderr } = await ok(['put', 'p.ts', 'one.csv', 'many.csv', '--source', 'rules']);
  expect(stderr).toContain('Sent many.csv to pay-rules, as a snapshot of 6,000 rows.');
  await send();
  await until(() => emulator.stderr.includes('Cannot read s3://reference/daily/shops.csv: it does not exist.'));
  expect((await ok(['status', 'pay'])).stdout).toContain('Streams wait until table "shops" has caught up.');
  await upload('id,name\na,First\n');
  expect(await results(1)).toEqual([['First', 6000, 'r5999']]);

  await upload('id,name\na,Second\n');
  const [refused, misdirected] = await Promise.all([
    run(['put', 'p.ts', 'bad.csv', '--source', 'rules']),
    run(['put', 'p.ts', 'one.csv', '--source', 'shops']),
  ]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/bad\.csv:3: .*\n.*keeps the rows/)]);
  expect(misdirected.stderr).toContain('Replace that object instead');
  await until(async () => JSON.parse((await ok(['status', 'pay', '--format', 'json'])).stdout).counts.shops.in === 2);
  await send();
  expect((await results(2))[1]).toEqual(['Second', 6000, 'r5999']);

  writeFileSync(join(cwd, 'in.jsonl'), jsonl([{ shop: 'a' }]));
  const args = ['run', 'p.ts', '--input', 'in=in.jsonl', '--input', 'rules=one.csv', '--parallelism', '1'];
  const runWith = (AWS_ENDPOINT_URL_S3?: string) =>
    shardline(args, { cwd, env: { AWS_ENDPOINT_URL: undefined, AWS_ENDPOINT_URL_S3 } });
  const [named, unnamed] = await Promise.all([runWith(endpoint), runWith()]);
  expect(parseJsonl(named.stdout)).toEqual([['Second', 1, 'only']]);
  expect([unnamed.code, unnamed.stderr]).toEqual([2, expect.stringContaining('Add --input shops=FILE')]);
});
