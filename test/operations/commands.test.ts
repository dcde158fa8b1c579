import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { setHold } from '../../dist/functions/protocol/control.js';
import { findDeployment } from '../../dist/operations/find.js';
import { jsonl, parseJsonl, shardline, until } from '../support/cli.js';
import { emulated } from './emulated.js';

const PIPELINE = `
import { existsSync } from 'node:fs';
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('shop');
pipeline
  .source('orders')
  .map('rename', (order) => ({ user: order.u, amount: order.a, needs: order.needs }))
  .map('check', (order) => {
    if (order.needs && !existsSync(order.needs)) throw new Error('the service is down');
    return order;
  })
  .scan('sum', { partitionBy: 'user', init: () => 0, step: (sum, { user, amount }) => [sum + amount, { user, sum: sum + amount }] })
  .sink('sums');
pipeline.source('rows', { format: 'csv', columns: { id: 'number' } }).sink('copies');
export default pipeline;`;

const CONFIG = `
pipeline:
  segments:
    - steps_config:
        copies: { type: s3 }
`;

let shop: Awaited<ReturnType<typeof emulated>>;
const put = (records) => shop.ok(['put', 'p.ts', '--source', 'orders'], jsonl(records));
const sums = async (...flags) => parseJsonl((await shop.ok(['tail', 'shop', '--sink', 'sums', ...flags])).stdout);
const status = async () => JSON.parse((await shop.ok(['status', 'shop', '--format', 'json'])).stdout);

beforeAll(async () => {
  shop = await emulated({ 'p.ts': PIPELINE, 'p.yaml': CONFIG });
});

describe('one pipeline, step by step', () => {
  test('put sends a gzipped file, and tail gives the output in order', async () => {
    const orders = [
      { u: 'a', a: 1 },
      { u: 'b', a: 10 },
      { u: 'a', a: 2 },
    ];
    writeFileSync(join(shop.cwd, 'orders.jsonl.gz'), gzipSync(jsonl(orders)));
    const { stderr } = await shop.ok(['put', 'p.ts', 'orders.jsonl.gz', '--source', 'orders']);
    expect(stderr).toBe('Sent 3 records to shop-orders.\n');
    expect(await sums('--limit', '3')).toEqual([
      { user: 'a', sum: 1 },
      { user: 'b', sum: 10 },
      { user: 'a', sum: 3 },
    ]);
  });

  test('a CSV file reaches an S3 sink cell for cell, and a ragged row is named', async () => {
    writeFileSync(join(shop.cwd, 'rows.csv'), 'id;text\n18446744073709551617;"=1,""2""\n3"\n1;2;3\n;\n2,5;\n');
    const sent = await shop.run(['put', 'p.ts', 'rows.csv', '--source', 'rows']);
    expect(sent).toMatchObject({ code: 3, stderr: expect.stringMatching(/rows\.csv:4: not sent.*\nSent 2 records/) });
    const { stdout } = await shop.ok(['tail', 'shop', '--sink', 'copies', '--limit', '2']);
    expect(stdout).toBe('{"id":18446744073709551617,"text":"=1,\\"2\\"\\n3"}\n{"id":2.5,"text":""}\n');
  });

  test('records wait while the pipeline is paused, and status shows it', async () => {
    expect((await shop.ok(['pause', 'shop'])).stderr).toContain('Paused "shop".');
    await put([{ u: 'a', a: 4 }]);
    const paused = await status();
    expect(paused).toMatchObject({ name: 'shop', state: 'paused', holdUp: null, nextOutput: { sums: 3, copies: 2 } });
    expect(paused.shards.map(({ source, records, waitingMs }) => [source, records, waitingMs > 0])).toEqual([
      ['orders', 3, true],
      ['rows', 2, false],
    ]);
    await shop.ok(['resume', 'p.ts']);
    expect(await sums('--from', '3', '--limit', '1', '--numbers')).toEqual([{ seq: 3, data: { user: 'a', sum: 7 } }]);
  });

  test('replay sends the inputs behind dead letters once, and none of those they were packed with', async () => {
    const needs = join(shop.cwd, 'service');
    const orders = jsonl([
      { u: 'a', a: 100, needs },
      { u: 'a', a: 1000 },
      { u: 'a', a: 100, needs },
    ]);
    await shop.ok(['put', 'p.ts', '--source', 'orders'], `${orders}{oops\n`);
    const letters = parseJsonl((await shop.ok(['tail', 'shop', '--dead-letters', '--limit', '3'])).stdout);
    expect(letters.map(({ step, code }) => `${step} ${code}`)).toEqual([
      'check error',
      'check error',
      'orders unreadable',
    ]);

    writeFileSync(needs, '');
    expect((await shop.run(['replay', 'p.ts', '--dry-run'])).stderr).toContain('Would replay 2 dead letters.');
    const replayed = await shop.run(['replay', 'p.ts']);
    expect(replayed.stderr).toMatch(
      /^Replayed 2 dead letters\.\nLeft out 1, starting with number 2: it cannot be read/,
    );
    expect(replayed.code).toBe(3);
    expect((await shop.ok(['replay', 'p.ts'])).stderr).toBe('No dead letter is waiting to be replayed.\n');
    await put([{ u: 'a', a: 0 }]);
    expect((await sums('--from', '4', '--limit', '4')).map(({ sum }) => sum)).toEqual([1007, 1107, 1207, 1207]);
  });

  test('resume starts a plan that its deploy has left held', async () => {
    const { store } = await findDeployment('shop', { endpoint: shop.endpoint });
    await setHold(store.table, 'Guard');
    expect((await shop.ok(['status', 'shop'])).stdout).toMatch(/^shop: awaiting-deploy.*\n.*"shardline resume"/);
    expect((await shop.ok(['resume', 'shop'])).stderr).toContain('Resumed "shop"');
    expect((await status()).state).toBe('running');
  });

  test('status names a hot key, as text', async () => {
    await put(Array(200).fill({ u: '\u009b2J\u001b[2J', a: 1 }));
    await until(async () => (await status()).nextOutput.sums === 208);
    const { stdout } = await shop.ok(['status', 'shop']);
    expect(stdout).toMatch(/^shop: running, plan \w+, epoch \d+ of \d+ done\n/);
    expect(stdout).toContain('The key {"user":"\\u009b2J\\u001b[2J"} is about');
    expect(stdout).toContain('208 records to "sums", 2 records to "copies", 3 dead letters.');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  });

  test('tail escapes control characters for a terminal', async () => {
    const terminal = { NODE_OPTIONS: '--import=data:text/javascript,process.stdout.isTTY=true' };
    const { stdout } = await shop.run(['tail', 'shop', '--sink', 'sums', '--from', '207', '--no-follow'], '', terminal);
    expect(stdout).toBe('{"user":"\\u009b2J\\u001b[2J","sum":200}\n');
  });
});

describe.concurrent('a mistake', () => {
  test.each([
    [['status', 'shops'], /no deployment is named "shops".*--name/],
    [['tail', 'shop'], /Say which with --sink: the pipeline has "sums" and "copies"/],
    [['put', 'p.ts', 'none.jsonl', '--source', 'orders'], /none\.jsonl/],
    [['tail', 'shop', '--from', 'soon'], /whole number/],
  ])('in %j is a usage error', async (args, message) => {
    expect(await shop.run(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  });
});

test('an emulator that has stopped is one clear message', async () => {
  shop.emulator.child.kill('SIGTERM');
  await shop.emulator.exited;
  expect(await shardline(['status', 'shop', '--endpoint', shop.endpoint])).toMatchObject({
    code: 1,
    stderr: `error: cannot reach ${shop.endpoint} (ECONNREFUSED). Is the emulator running?\n`,
  });
});
