import { Pipeline } from 'shardline';
import type { Event } from '../inputs/events.js';

const pipeline = new Pipeline('lookup');

// The lateness holds every record until the input ends.
const { even, odd } = pipeline
  .source<Event>('events', { eventTime: 'ts', lateness: '1d' })
  .route('side', ({ ts }) => (ts % 2 ? 'odd' : 'even'), ['even', 'odd']);
even.lookup('pair', odd, { on: 'key', combine: (a, b) => [a.value, b?.value] }).sink('out');

export default pipeline;
