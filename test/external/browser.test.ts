import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium, type Page } from 'playwright-core';
import { Producer } from 'shardline/client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { listen } from '../../dist/local/emulator/gateway.js';
import { emulated } from '../operations/emulated.js';
import { project, ROOT } from '../support/cli.js';

const BLOCK = join(project(), 'block');
const MARKUP = '<img src=x onerror="window.injected=1">';

const PIPELINE = `
import { existsSync } from 'node:fs';
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('checkout');
pipeline
  .source('orders')
  .map('price', (order) => {
    if (typeof order.amount !== 'number') throw new Error('the amount ' + order.amount + ' is not a number');
    return order;
  })
  .scan('spend', { partitionBy: 'user', init: () => 0, step: (sum, { user, amount }) => [sum + amount, { user, total: sum + amount }] })
  .mapAsync('credit', async (row) => {
    while (existsSync(${JSON.stringify(BLOCK)}) && row.user === 'ada') await new Promise((resolve) => setTimeout(resolve, 20));
    return row;
  })
  .sink('totals');
export default pipeline;`;

let checkout: Awaited<ReturnType<typeof emulated>>;
let browser: Browser;
let page: Page;
let url: string;
const requested = [];
const errors = [];

const poll = (read) => expect.poll(read, { timeout: 30_000 });
const textOf = (selector) => poll(() => page.locator(selector).first().textContent());
const screenshot = (name) => page.screenshot({ path: join(ROOT, `.cache/browser/${name}.png`), fullPage: true });

async function sendFromPage(text) {
  await page.getByLabel('Send a record').fill(text);
  await page.getByRole('button', { name: 'Send' }).click();
  await textOf('#sent').toBe('Sent.');
}

beforeAll(async () => {
  checkout = await emulated({ 'p.ts': PIPELINE }, ['--ui', '--parallelism', '4']);
  url = /live view.*(http:\S+)/i.exec(checkout.emulator.stderr)[1];
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  page = await browser.newPage({ viewport: { width: 1240, height: 700 } });
  page.on('request', (request) => requested.push(new URL(request.url()).origin));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await page.goto(url);
});

afterAll(() => browser?.close());

test('the plan is drawn, with a row for each lane', async () => {
  await textOf('#verdict').toBe('Waiting for records.');
  const stages = await page.locator('.stage').evaluateAll((cards) => cards.map((card) => card.dataset.stage));
  expect(stages).toEqual(['split', 'spend', 'merge']);
  expect(await page.locator('[data-stage=spend] [data-lane]').count()).toBe(4);
  await screenshot('empty');
});

test('a record sent from the page comes out, and rates, hot keys and the awaited lane follow the traffic', async () => {
  await sendFromPage('{"user":"ada","amount":5}');
  await textOf('#output code').toBe('{"user":"ada","total":5}');
  await sendFromPage('{"user":"bo","amount":"12,50"}');

  const producer = new Producer({ endpoint: checkout.endpoint, stream: 'checkout-orders' });
  let sent = 0;
  const sendBurst = async () => {
    for (const end = sent + 300; sent < end; sent++) {
      await producer.send({ user: sent % 3 === 0 ? 'ada' : `user-${(sent * sent) % 97}`, amount: 1 + (sent % 40) });
    }
    await producer.flush();
  };
  await sendBurst();
  await textOf('#total-out').toBe('301');
  // An estimate of 101 in 301.
  await textOf('#hot-keys li').toMatch(/^spend\{"user":"ada"\}3[34]%$/);
  expect(await page.locator('#total-rate').textContent()).not.toBe('0');

  writeFileSync(BLOCK, '');
  while (!(await page.locator('#verdict').textContent()).includes('held up')) await sendBurst().then(() => sleep(300));
  const [, lane] = /lane (\d) of "spend" has not run/.exec(await page.locator('#verdict').textContent());
  const awaited = page.locator('.lane[data-tone=warn]');
  expect(await awaited.getAttribute('data-lane')).toBe(`spend#${lane}`);
  expect(Number(await awaited.locator('> span').nth(3).textContent())).toBeGreaterThan(0);
  await screenshot('held-up');
  await page.emulateMedia({ colorScheme: 'dark' });
  await screenshot('dark');

  rmSync(BLOCK);
  await textOf('#total-out').toBe((sent + 1).toLocaleString('en-US'));
  await textOf('#verdict').toMatch(/^Done up to epoch/);
});

test('markup in records and reasons is shown as text', async () => {
  await sendFromPage(JSON.stringify({ user: MARKUP, amount: 1 }));
  await textOf('#output code').toBe(JSON.stringify({ user: MARKUP, total: 1 }));
  await sendFromPage(JSON.stringify({ amount: MARKUP }));
  await textOf('#dead-letters li').toContain(`the amount ${MARKUP} is not a number`);
  expect(await page.locator('main img').count()).toBe(0);
});

test('a narrow window does not scroll sideways', async () => {
  await page.setViewportSize({ width: 420, height: 800 });
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(420);
  await screenshot('narrow');
});

test('the page asks nothing of any other server, and logs no error', () => {
  expect([...new Set(requested)]).toEqual([new URL(url).origin]);
  expect(errors).toEqual([]);
});

test('a page of another origin is refused', async () => {
  const server = createServer((_, response) => response.end());
  const other = await listen(server, 0, '');
  const stranger = await browser.newPage();
  await stranger.goto(other.url);
  const body = JSON.stringify({ source: 'orders', text: '{"user":"eve","amount":1}' });
  const before = await page.locator('#total-in').textContent();
  const post = ([to, body]) => fetch(`${to}/send`, { method: 'POST', mode: 'no-cors', body }).catch(() => {});
  await stranger.evaluate(post, [new URL(url).origin, body]);
  await other.close();
  await sendFromPage('{"user":"last","amount":1}');
  await textOf('#output code').toContain('last');
  await textOf('#total-in').toBe((Number(before.replaceAll(',', '')) + 1).toLocaleString('en-US'));
  expect(await page.locator('#output').textContent()).not.toContain('eve');
});

test('the page says so when the emulator has stopped', async () => {
  checkout.emulator.child.kill('SIGTERM');
  await textOf('#verdict').toContain('does not answer');
});
