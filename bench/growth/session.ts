import { Pipeline, session } from 'shardline';
import type { Event } from '../inputs/events.js';

const pipeline = new Pipeline('session');

// With neighbours swapped, every second record opens a session, and the next bridges it to the long one.
pipeline
  .source<Event>('events', { eventTime: 'ts', lateness: '1m' })
  .aggregate('visit', { partitionBy: 'key', window: session(2), fields: (a) => ({ sum: a.sum('value') }) })
  .sink('out');

export default pipeline;
