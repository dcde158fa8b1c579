import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { take } from '../../bench/harness/cache.js';
import { pipelineFile } from '../../bench/harness/contenders.js';
import { type Bid, events } from '../../bench/nexmark/events.js';

// 80 s of events: slow enough for bidders to pause and come back.
const all = [...take(events(7, 100), 8000)];
const bids = all.filter((event) => event.kind === 'bid');
const people = all.filter((event) => event.kind === 'person');
const auctions = all.filter((event) => event.kind === 'auction');

async function results(query: string): Promise<unknown[]> {
  const { state, outputs, deadLetters, error } = await run(pipelineFile(`nexmark/${query}`), {
    inputs: { events: { records: all } },
    parallelism: 3,
    batchSize: 500,
  }).wait();
  expect({ state, deadLetters, error }).toEqual({ state: 'done', deadLetters: '', error: undefined });
  const lines = outputs.out.trimEnd().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** The bounds of every 10 s window that touches the input, earliest first. */
function windows(everyMs: number): { windowStart: number; windowEnd: number }[] {
  const bounds = [];
  for (let end = all[0].dateTime + everyMs; end - 10_000 <= all[all.length - 1].dateTime; end += everyMs) {
    bounds.push({ windowStart: end - 10_000, windowEnd: end });
  }
  return bounds;
}

function during<T extends { dateTime: number }>(list: T[], window: { windowStart: number; windowEnd: number }): T[] {
  return list.filter((event) => event.dateTime >= window.windowStart && event.dateTime < window.windowEnd);
}

describe('the Nexmark generator', () => {
  test('gives one person and three auctions for every 46 bids', () => {
    expect([people.length, auctions.length, bids.length]).toEqual([160, 480, 7360]);
  });

  test('repeats itself for one seed and differs for another', () => {
    expect([...take(events(7, 100), 100)]).toEqual(all.slice(0, 100));
    expect([...take(events(8, 100), 100)]).not.toEqual(all.slice(0, 100));
  });
});

describe('the Nexmark pipelines give what a search of the whole input gives', () => {
  test('q1 converts every price to euros', async () => {
    const expected = bids.map(({ kind, price, ...rest }) => ({
      ...rest,
      price: Number((BigInt(price) * 908n) / 1000n),
    }));
    expect(await results('q1')).toEqual(expected);
  });

  test('q2 selects the bids on watched auctions', async () => {
    const watched = bids.filter((bid) => [1107, 1230, 1353, 1476].includes(bid.auction));
    expect(await results('q2')).toEqual(watched.map(({ auction, price }) => ({ auction, price })));
  });

  test('q3 pairs local sellers with their auctions, whichever came first', async () => {
    const pairs = auctions.flatMap((auction) =>
      people
        .filter((person) => person.id === auction.seller && auction.category === 10 && /OR|ID|CA/.test(person.state))
        .map((person) => ({ auction, person, place: Math.max(all.indexOf(auction), all.indexOf(person)) })),
    );
    expect(new Set(pairs.map(({ auction, person }) => auction.dateTime < person.dateTime)).size).toBe(2);
    const expected = pairs
      .sort((a, b) => a.place - b.place)
      .map(({ auction, person: { name, city, state } }) => ({ name, city, state, id: auction.id }));
    expect(await results('q3')).toEqual(expected);
  });

  test('q5 finds the auctions with the most bids in each sliding window', async () => {
    const expected = windows(2000).flatMap((window) => {
      const ids = during(bids, window).map((bid) => bid.auction);
      const rows = [...new Set(ids)].map((auction) => ({
        auction,
        ...window,
        bids: ids.filter((id) => id === auction).length,
      }));
      return rows.filter((row) => rows.every((other) => other.bids <= row.bids));
    });
    expect(await results('q5')).toEqual(expected);
  });

  test('q7 finds the highest bids of each window', async () => {
    const expected = windows(10_000).flatMap((window) => {
      const placed = during(bids, window);
      const top = Math.max(...placed.map((bid) => bid.price));
      return placed.filter((bid) => bid.price === top).map(({ kind, extra, ...rest }) => rest);
    });
    expect(await results('q7')).toEqual(expected);
  });

  test('q8 finds people who sold in the window in which they joined', async () => {
    const expected = windows(10_000).flatMap((window) => {
      const firstSeen = (id: number) =>
        during(all, window).findIndex((e) => (e.kind === 'person' ? e.id : e.kind === 'auction' && e.seller) === id);
      return during(people, window)
        .filter((person) => during(auctions, window).some((auction) => auction.seller === person.id))
        .sort((a, b) => firstSeen(a.id) - firstSeen(b.id))
        .map(({ id, name }) => ({ id, name, windowStart: window.windowStart }));
    });
    expect(await results('q8')).toEqual(expected);
  });

  test('q11 counts the bids in each session', async () => {
    const sessions: Bid[][] = [];
    for (const bid of bids) {
      const latest = sessions.findLast((session) => session[0].bidder === bid.bidder);
      if (latest && bid.dateTime - latest[latest.length - 1].dateTime < 10_000) latest.push(bid);
      else sessions.push([bid]);
    }
    expect(sessions.length).toBeGreaterThan(new Set(bids.map((bid) => bid.bidder)).size);
    const expected = sessions.map((session) => ({
      bidder: session[0].bidder,
      windowStart: session[0].dateTime,
      windowEnd: session[session.length - 1].dateTime + 10_000,
      bids: session.length,
    }));
    expect(await results('q11')).toEqual(expected.sort((a, b) => a.windowEnd - b.windowEnd));
  });
});
