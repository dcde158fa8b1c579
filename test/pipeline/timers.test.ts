import { type Context, Pipeline } from 'shardline';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { runBothWays } from './harness.js';

/** A record sets a timer after its key's first gap, and each timer sets one after the next, until the gaps run out. */
interface Start {
  k: number;
  t: number;
  gaps: number[];
}

/** One list of timers, which stays in the order that they were set. */
function model(starts: Start[]): string[] {
  const timers: { k: number; due: number; gaps: number[] }[] = [];
  const fired: string[] = [];
  for (const { k, t, gaps } of starts) {
    if (gaps.length > 0) timers.push({ k, due: t + gaps[0], gaps: gaps.slice(1) });
    for (;;) {
      const earliest = Math.min(...timers.map((timer) => timer.due));
      if (earliest > t) break;
      const [timer] = timers.splice(
        timers.findIndex(({ due }) => due === earliest),
        1,
      );
      fired.push(`${timer.k}@${timer.due}`);
      if (timer.gaps.length > 0) timers.push({ k: timer.k, due: timer.due + timer.gaps[0], gaps: timer.gaps.slice(1) });
    }
  }
  return fired;
}

function setNext(context: Context<number[], string>): void {
  const gap = context.state.shift();
  if (gap !== undefined) context.setTimer(context.time + gap);
}

const pipeline = new Pipeline('timers');
pipeline
  .source<Start>('in', { eventTime: 't' })
  .process('chains', {
    partitionBy: 'k',
    init: (): number[] => [],
    onRecord(start, context: Context<number[], string>) {
      context.state = [...start.gaps];
      setNext(context);
    },
    onTimer(time, context) {
      context.emit(`${context.key.k}@${time}`);
      setNext(context);
    },
  })
  .sink('out');

test('timers that set timers fire by time, then in the order set, as in a naive model', async () => {
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 20); seed++) {
    const random = new Random(seed);
    let t = 0;
    const starts = Array.from({ length: 12 }, (_, k): Start => {
      t += random.pick([0, 0, 1, 2, 9]);
      return { k, t, gaps: Array.from({ length: random.int(1, 40) }, () => random.int(1, 3)) };
    });
    starts.push({ k: -1, t: 1000, gaps: [] });
    expect((await runBothWays(pipeline, { in: starts })).out, `seed ${seed}`).toEqual(model(starts));
  }
});
