import { Pipeline } from 'shardline';
import type { Event } from './events.js';

/** Local item suggestion: who in Oregon, Idaho or California sells in category 10. */
const pipeline = new Pipeline('q3');

const events = pipeline.source<Event>('events', { eventTime: 'dateTime' });

const locals = events
  .filter('people', (event) => event.kind === 'person')
  .filter('locals', (person) => person.state === 'OR' || person.state === 'ID' || person.state === 'CA');

events
  .filter('auctions', (event) => event.kind === 'auction')
  .filter('category', (auction) => auction.category === 10)
  .join('sellers', locals, {
    on: { left: 'seller', right: 'id' },
    // The query's join has no bound. This one is longer than the input, so nothing is let go.
    within: '7d',
    combine: (auction, person) => ({ name: person.name, city: person.city, state: person.state, id: auction.id }),
  })
  .sink('out');

export default pipeline;
