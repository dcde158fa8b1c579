import { Pipeline, tumbling } from 'shardline';
import type { Event } from './events.js';
import { highest } from './highest.js';

/** Highest bid: the highest bids of each 10 s. */
const pipeline = new Pipeline('q7');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('bids', (event) => event.kind === 'bid')
  .aggregate('periods', { window: tumbling('10s'), fields: (a) => ({ top: highest(a, (bid) => bid.price) }) })
  .flatMap('winners', (period) =>
    period.top.map(({ auction, bidder, price, dateTime }) => ({ auction, bidder, price, dateTime })),
  )
  .sink('out');

export default pipeline;
