import { Pipeline } from 'shardline';
import type { Event } from './events.js';

/** Currency conversion: every bid, with its price in euro cents. */
const pipeline = new Pipeline('q1');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('bids', (event) => event.kind === 'bid')
  .map('euros', (bid) => ({
    auction: bid.auction,
    bidder: bid.bidder,
    price: Math.floor((bid.price * 908) / 1000),
    dateTime: bid.dateTime,
    extra: bid.extra,
  }))
  .sink('out');

export default pipeline;
