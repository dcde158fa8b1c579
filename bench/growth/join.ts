import { Pipeline } from 'shardline';
import type { Event } from '../inputs/events.js';

const pipeline = new Pipeline('join');

// The lateness keeps a minute of records, of which each can pair with only two.
const { even, odd } = pipeline
  .source<Event>('events', { eventTime: 'ts', lateness: '1m' })
  .route('side', ({ ts }) => (ts % 2 ? 'odd' : 'even'), ['even', 'odd']);
even.join('pair', odd, { on: 'key', within: '1ms', combine: (a, b) => [a.value, b.value] }).sink('out');

export default pipeline;
