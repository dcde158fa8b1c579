import { Pipeline, sliding, tumbling } from 'shardline';
import type { Event } from './events.js';
import { highest } from './highest.js';

/** Hot items: every 2 s, the auctions with the most bids in the last 10 s. */
const pipeline = new Pipeline('q5');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('bids', (event) => event.kind === 'bid')
  .aggregate('counts', { partitionBy: 'auction', window: sliding('10s', '2s'), fields: (a) => ({ bids: a.count() }) })
  // Rows carry the time just before their window's end, so each of these windows holds one round of counts.
  .aggregate('rounds', { window: tumbling('2s'), fields: (a) => ({ hottest: highest(a, (row) => row.bids) }) })
  .flatMap('hottest', (round) => round.hottest)
  .sink('out');

export default pipeline;
