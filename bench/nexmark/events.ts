import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

export interface Person {
  kind: 'person';
  dateTime: number;
  id: number;
  name: string;
  email: string;
  creditCard: string;
  city: string;
  state: string;
  extra: string;
}

export interface Auction {
  kind: 'auction';
  dateTime: number;
  id: number;
  itemName: string;
  description: string;
  initialBid: number;
  reserve: number;
  expires: number;
  seller: number;
  category: number;
  extra: string;
}

export interface Bid {
  kind: 'bid';
  dateTime: number;
  auction: number;
  bidder: number;
  /** In cents. */
  price: number;
  extra: string;
}

export type Event = Person | Auction | Bid;

const FIRST_ID = 1000;
const ACTIVE_PEOPLE = 1000;
const ACTIVE_AUCTIONS = 100;
/** Ids this far ahead may be named, so that joins see either side arrive first. */
const ID_LEAD = 10;
/** The hot id moves on after this many new ones. */
const HOT_RUN = 100;
const STATES = ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'];
const CITIES = ['Phoenix', 'Los Angeles', 'Boise', 'Portland', 'Seattle', 'Cheyenne'];

/** An auction site's events in time order: of every 50, one new person, three new auctions and 46 bids. */
export function* events(seed: number, eventsPerSecond: number): Generator<Event> {
  const random = new Random(seed);
  const letters = String.fromCharCode(...Array.from({ length: 4096 }, () => random.int(97, 122)));
  const text = (length: number) => {
    const start = random.int(0, letters.length - length);
    return letters.slice(start, start + length);
  };
  const price = () => Math.round(100 * 10 ** (6 * random.next()));
  const recentId = (made: number, active: number, hotShare: number) => {
    if (random.next() < hotShare) return FIRST_ID + Math.floor((made - 1) / HOT_RUN) * HOT_RUN;
    const oldest = Math.max(0, made - active);
    return FIRST_ID + random.int(oldest, made - 1 + ID_LEAD);
  };

  let people = 0;
  let auctions = 0;
  for (let i = 0; ; i++) {
    const dateTime = START_MS + Math.floor((i * 1000) / eventsPerSecond);
    if (i % 50 === 0) {
      yield {
        kind: 'person',
        dateTime,
        id: FIRST_ID + people++,
        name: `${text(5)} ${text(7)}`,
        email: `${text(7)}@example.com`,
        creditCard: String(random.int(0, 1e9)).padStart(16, '0'),
        city: random.pick(CITIES),
        state: random.pick(STATES),
        extra: text(100),
      };
    } else if (i % 50 <= 3) {
      const initialBid = price();
      yield {
        kind: 'auction',
        dateTime,
        id: FIRST_ID + auctions++,
        itemName: text(20),
        description: text(100),
        initialBid,
        reserve: initialBid + price(),
        expires: dateTime + random.int(1, 20_000),
        seller: recentId(people, ACTIVE_PEOPLE, 0.75),
        category: random.int(10, 14),
        extra: text(300),
      };
    } else {
      const auction = recentId(auctions, ACTIVE_AUCTIONS, 0.5);
      const bidder = recentId(people, ACTIVE_PEOPLE, 0.75);
      yield { kind: 'bid', dateTime, auction, bidder, price: price(), extra: text(60) };
    }
  }
}

export function nexmarkInput(scale: number): Input {
  return { name: 'nexmark', count: Math.round(2_000_000 * scale), generate: () => events(3, 10_000) };
}
