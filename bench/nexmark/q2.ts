import { Pipeline } from 'shardline';
import type { Event } from './events.js';

/** Selection: the bids on one auction in 123. */
const pipeline = new Pipeline('q2');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('bids', (event) => event.kind === 'bid')
  .filter('watched', (bid) => bid.auction % 123 === 0)
  .map('prices', (bid) => ({ auction: bid.auction, price: bid.price }))
  .sink('out');

export default pipeline;
