import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonl } from '../../support/cli.js';

/** Keyed state of several kinds behind a shuffle, and dead letters. `PAUSE_MS` slows it so that it can be interrupted. */
export const LEDGER = `
import { Pipeline, session, tumbling } from 'shardline';
const pipeline = new Pipeline('ledger');
const pause = Number(process.env.PAUSE_MS ?? 0);
const totals = pipeline
  .source('events', { eventTime: 'ts', lateness: 20 })
  .mapAsync('wait', async (event) => {
    if (pause && event.ts % 10 === 0) await new Promise((resolve) => setTimeout(resolve, pause));
    return event;
  }, { concurrency: 1, forwards: ['user'] })
  .scan('total', {
    partitionBy: 'user',
    init: () => ({ sum: 0n, seen: new Set() }),
    step(state, event) {
      state.sum += BigInt(event.amount);
      state.seen.add(event.amount);
      return [state, { user: event.user, shop: event.amount % 7, sum: state.sum, kinds: state.seen.size }];
    },
  });
const shops = totals.aggregate('shops', { partitionBy: 'shop', window: tumbling(300), fields: (a) => ({ top: a.max('sum'), n: a.count() }) });
const visits = totals.aggregate('visits', { partitionBy: 'user', window: session(15), fields: (a) => ({ shops: a.collect('shop') }) });
totals.union('all', shops, visits).sink('out');
export default pipeline;`;

export function events(from, to) {
  const event = (ts) => ({ ts, user: `u${(ts * ts) % 23}`, amount: ts % 97 === 5 ? 'none' : (ts * 31) % 50 });
  return jsonl(Array.from({ length: to - from }, (_, at) => event(from + at)));
}

export const RUN = ['run', 'ledger.ts', '--input', 'in.jsonl', '--output', 'out.jsonl', '--dead-letters', 'dead.jsonl'];

export const resultsIn = (cwd) => ['out.jsonl', 'dead.jsonl'].map((name) => readFileSync(join(cwd, name), 'utf8'));
