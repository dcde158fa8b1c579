import { Pipeline, session } from 'shardline';
import type { Event } from './events.js';

/** User sessions: how many bids each person made before pausing for 10 s. */
const pipeline = new Pipeline('q11');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('bids', (event) => event.kind === 'bid')
  .aggregate('sessions', { partitionBy: 'bidder', window: session('10s'), fields: (a) => ({ bids: a.count() }) })
  .sink('out');

export default pipeline;
