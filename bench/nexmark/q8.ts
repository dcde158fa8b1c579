import { Pipeline, tumbling } from 'shardline';
import type { Event } from './events.js';

/** Monitor new users: people who opened an auction in the same 10 s in which they joined. */
const pipeline = new Pipeline('q8');

pipeline
  .source<Event>('events', { eventTime: 'dateTime' })
  .filter('not-bids', (event) => event.kind !== 'bid')
  .map('by-person', (event) =>
    event.kind === 'person' ? { id: event.id, name: event.name, opened: 0 } : { id: event.seller, name: '', opened: 1 },
  )
  .aggregate('activity', {
    partitionBy: 'id',
    window: tumbling('10s'),
    fields: (a) => ({
      name: a.fold({ init: () => '', add: (name, event) => name || event.name }),
      opened: a.sum('opened'),
    }),
  })
  .filter('new-sellers', (row) => row.name !== '' && row.opened > 0)
  .map('rows', ({ id, name, windowStart }) => ({ id, name, windowStart }))
  .sink('out');

export default pipeline;
