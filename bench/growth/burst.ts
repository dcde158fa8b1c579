import { Pipeline } from 'shardline';
import type { Event } from '../inputs/events.js';

const pipeline = new Pipeline('burst');

// Records that give nothing make epochs as large as they can be, and then each record gives a hundred.
pipeline
  .source<Event>('events')
  .flatMap('expand', ({ key, value }) => Array.from({ length: value }, (_, part) => ({ key, part })))
  .sink('out');

export default pipeline;
