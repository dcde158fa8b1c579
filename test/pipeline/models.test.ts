import {
  countWindow,
  Pipeline,
  type Stream,
  type StreamWithLate,
  session,
  sliding,
  tumbling,
  type Window,
} from 'shardline';
import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { runBothWays } from './harness.js';
import {
  type Arrival,
  arrivalsOf,
  countModel,
  type Event,
  joinModel,
  lookupModel,
  sessionModel,
  slidingModel,
} from './models.js';

const SEEDS = Number(process.env.SEEDS ?? 40);

interface Subject {
  step(left: Stream<Event>, right: Stream<Event>): StreamWithLate<unknown, Event>;
  model(arrivals: Arrival[]): { out: unknown[]; late: Event[] };
}

const windowed = (window: Window, model: Subject['model']): Subject => ({
  step: (left, right) =>
    left
      .union('both', right)
      .aggregate('step', { partitionBy: 'k', window, fields: (a) => ({ ids: a.collect('id') }) }),
  model,
});
const combine = (left: Event, right?: Event) => [left.id, right?.id ?? null];

/** `small` is at most `large`. */
const SUBJECTS: Record<string, (small: number, large: number) => Subject> = {
  'tumbling windows': (_, size) => windowed(tumbling(size), (arrivals) => slidingModel(arrivals, size, size)),
  'sliding windows': (every, size) => windowed(sliding(size, every), (arrivals) => slidingModel(arrivals, size, every)),
  sessions: (gap) => windowed(session(gap), (arrivals) => sessionModel(arrivals, gap)),
  'count windows': (size) => windowed(countWindow(size), (arrivals) => countModel(arrivals, size)),
  joins: (small) => ({
    step: (left, right) => left.join('step', right, { on: 'k', within: small - 1, combine }),
    model: (arrivals) => joinModel(arrivals, small - 1),
  }),
  lookups: () => ({ step: (left, right) => left.lookup('step', right, { on: 'k', combine }), model: lookupModel }),
};

function drawEvents(random: Random, side: number): Event[] {
  const disorder = random.pick([0, 5, 25]);
  let now = -30;
  return Array.from({ length: random.int(20, 50) }, (_, n) => {
    now += random.int(0, 4);
    return { id: side * 100 + n, k: random.pick(['a', 'a', 'b', 'c', null]), t: now - random.int(0, disorder), side };
  });
}

test.each(Object.entries(SUBJECTS))('%s agree with a naive model on disordered input', async (_, subjectOf) => {
  let rows = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = new Random(seed);
    const small = random.int(1, 8);
    const { step, model } = subjectOf(small, small + random.int(0, 12));
    const [left, right] = [drawEvents(random, 0), drawEvents(random, 1)];
    const lateness = [random.pick([0, 3, 15]), random.pick([0, 3, 15])];

    const pipeline = new Pipeline('model');
    const result = step(
      pipeline.source<Event>('left', { eventTime: 't', lateness: lateness[0] }),
      pipeline.source<Event>('right', { eventTime: 't', lateness: lateness[1] }),
    );
    result.sink('out');
    result.late.sink('late');

    const { outputs } = await runBothWays(pipeline, { left, right });
    expect(outputs, `seed ${seed}`).toEqual(model(arrivalsOf([left, right], lateness)));
    rows += outputs.out.length;
  }
  expect(rows).toBeGreaterThan(5 * SEEDS);
});
