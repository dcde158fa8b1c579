import { type Context, Pipeline } from 'shardline';
import type { Event } from '../inputs/events.js';

const pipeline = new Pipeline('reset-timers');

const DAY_MS = 86_400_000;

// Every record clears its key's timer and sets another, so only one is ever pending for each key.
pipeline
  .source<Event>('events', { eventTime: 'ts' })
  .process('silence', {
    partitionBy: 'key',
    init: () => 0,
    onRecord(event, context: Context<number, number>) {
      context.clearTimer(context.state);
      context.state = event.ts + DAY_MS;
      context.setTimer(context.state);
    },
    onTimer: (ts, context) => context.emit(ts),
  })
  .sink('out');

export default pipeline;
