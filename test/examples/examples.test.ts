import { distance } from 'fastest-levenshtein';
import { expect, test } from 'vitest';
import { market } from '../../examples/bargains/generate.js';
import { clicks } from '../../examples/clicks/generate.js';
import { COMPLAINTS, PRAISE, posts } from '../../examples/follow-ups/generate.js';
import { events, lines } from '../../examples/network/generate.js';
import { logs } from '../../examples/suspects/generate.js';
import { messages } from '../../examples/text/generate.js';
import { PRODUCTS } from '../../examples/text/text.js';
import { runExample } from './support.js';

function groups<T>(items: T[], keyOf: (item: T) => unknown): T[][] {
  const byKey = new Map<unknown, T[]>();
  for (const item of items) byKey.get(keyOf(item))?.push(item) ?? byKey.set(keyOf(item), [item]);
  return [...byKey.values()];
}
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const floorTo = (time: number, size: number) => time - (time % size);
const unordered = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

test('suspects lists the users with over 100 entries in five seconds', async () => {
  const entries = [...logs(30_000)];
  const expected = groups(entries, ({ uid, ts }) => `${uid} ${floorTo(ts, 5000)}`)
    .filter((group) => group.length > 100)
    .map(({ 0: { uid, ts }, length }) => ({
      uid,
      windowStart: floorTo(ts, 5000),
      windowEnd: floorTo(ts, 5000) + 5000,
      total: length,
    }));
  expect(expected.length).toBeGreaterThan(1);
  expect((await runExample('suspects', { logs: entries })).suspects).toEqual(expected);
});

test('network finds the hosts that pass on what they receive', async () => {
  const accepted = [...events(5000)].filter((event) => event.action === 'ACCEPT');
  const expected = groups(accepted, (event) => floorTo(event.time, 60_000))
    .flatMap((flows) =>
      [...new Set(flows.map((flow) => flow.src))].map((host) => ({
        host,
        minute: floorTo(flows[0].time, 60_000),
        sent: sum(flows.map((flow) => (flow.src === host ? flow.bytes : 0))),
        received: sum(flows.map((flow) => (flow.dst === host ? flow.bytes : 0))),
      })),
    )
    .filter(({ sent, received }) => sent > 1e6 && received > 0.95 * sent && received < 1.05 * sent);
  expect(expected.length).toBeGreaterThan(2);
  expect(unordered((await runExample('network', { firewall: [...lines(5000)] })).relays)).toEqual(unordered(expected));
});

test('bargains prices each quote by the last full minute of trades before it', async () => {
  const { trades, quotes } = market(4000);
  const expected = quotes.flatMap((quote) => {
    const end = floorTo(quote.ts + 1, 10_000);
    const recent = trades.filter(({ symbol, ts }) => symbol === quote.symbol && ts >= end - 60_000 && ts < end);
    const vwap = Math.round(sum(recent.map((t) => t.cents * t.shares)) / sum(recent.map((t) => t.shares)));
    const gainCents = (vwap - quote.askCents) * quote.askShares;
    return gainCents >= 10_000 ? [{ ...quote, gainCents }] : [];
  });
  expect(expected.length).toBeGreaterThan(10);
  expect((await runExample('bargains', { trades, quotes })).bargains).toEqual(expected);
});

test('follow-ups reports complaints that no praise followed within ten minutes', async () => {
  const all = [...posts(3000)];
  const expected = groups(all, (post) => post.author).flatMap((own) => {
    const reports = [];
    for (let at = 0; at < own.length; at++) {
      if (!COMPLAINTS.includes(own[at].text)) continue;
      const { author, ts: since } = own[at];
      const texts = own
        .slice(at)
        .filter((post) => post.ts < since + 600_000)
        .map((post) => post.text);
      const praised = texts.findIndex((text) => PRAISE.includes(text));
      if (praised < 0) reports.push({ author, since, complaints: texts.filter((text) => COMPLAINTS.includes(text)) });
      at += praised < 0 ? texts.length - 1 : praised;
    }
    return reports;
  });
  expect(expected.length).toBeGreaterThan(50);
  expect(unordered((await runExample('follow-ups', { posts: all }))['follow-ups'])).toEqual(unordered(expected));
});

test('text finds the words that a library puts one or two edits from a product', async () => {
  const all = [...messages(600)];
  const expected = all
    .flatMap(({ id, text }) =>
      text
        .toLowerCase()
        .split(/,? /)
        .map((word) => ({ id, word })),
    )
    .flatMap(({ id, word }) => PRODUCTS.map((product) => ({ id, word, product, edits: distance(word, product) })))
    .filter(({ edits }) => edits > 0 && edits < 3);
  expect(expected.length).toBeGreaterThan(100);
  expect((await runExample('text', { messages: all })).misspellings).toEqual(expected);
});

test('clicks cuts visits at half an hour of silence, and sums them up by the hour they end in', async () => {
  const sent = [...clicks(4000)];
  const byTime = [...new Set(sent)]
    .map((click) => ({ ...click, ts: Date.parse(click.at) }))
    .sort((a, b) => a.ts - b.ts);
  const visits = groups(byTime, (click) => click.user).flatMap((own) => {
    const starts = own.filter((click, n) => n === 0 || click.ts - own[n - 1].ts >= 1_800_000);
    return groups(own, (click) => starts.findLast((start) => start.ts <= click.ts)).map((visit) => ({
      user: visit[0].user,
      windowStart: visit[0].ts,
      windowEnd: visit[visit.length - 1].ts + 1_800_000,
      clicks: visit.length,
      pages: new Set(visit.map((click) => click.page)).size,
      bought: visit.some((click) => click.page === '/paid') ? 1 : 0,
    }));
  });
  const hourOf = (visit: { windowEnd: number }) => floorTo(visit.windowEnd - 1, 3_600_000);
  const hourly = groups(visits, hourOf).map((ended) => ({
    windowStart: hourOf(ended[0]),
    windowEnd: hourOf(ended[0]) + 3_600_000,
    visits: ended.length,
    meanClicks: sum(ended.map((visit) => visit.clicks)) / ended.length,
    purchases: sum(ended.map((visit) => visit.bought)),
  }));
  expect(byTime.length).toBeLessThan(sent.length);
  const outputs = await runExample('clicks', { clicks: sent });
  expect(unordered(outputs.visits)).toEqual(unordered(visits));
  expect(outputs.hourly).toEqual(hourly.sort((a, b) => a.windowStart - b.windowStart));
});
