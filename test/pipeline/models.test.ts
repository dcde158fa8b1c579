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
import { runBothWays, timesOf } from './harness.js';
import {
  type Arrival,
  arrivalsOf,
  countModel,
  type Event,
  joinModel,
  lookupModel,
  matchModel,
  reorderModel,
  sessionModel,
  slidingModel,
} from './models.js';

const SEEDS = Number(process.env.SEEDS ?? 40);

interface Subject {
  step(left: Stream<Event>, right: Stream<Event>): StreamWithLate<unknown, Event>;
  model(arrivals: Arrival[]): { out: unknown[]; late: Event[]; times?: number[] };
}

/** `small` is at most `large`. */
type SubjectOf = (small: number, large: number, random: Random) => Subject;

const windowed = (window: Window, model: Subject['model']): Subject => ({
  step: (left, right) =>
    left
      .union('both', right)
      .aggregate('step', { partitionBy: 'k', window, fields: (a) => ({ ids: a.collect('id') }) }),
  model,
});
const combine = (left?: Event, right?: Event) => [left?.id ?? null, right?.id ?? null];

/** The range lies before zero, around it or after it. */
function joinBetween(type: 'inner' | 'left' | 'right' | 'full', outer: number[]): SubjectOf {
  return (small, _, random) => {
    const from = random.int(-14, 6);
    const between: [number, number] = [from, from + 2 * small - 2];
    return {
      step: (left, right) => left.join('step', right, { on: 'k', type, between, combine }),
      model: (arrivals) => joinModel(arrivals, between, outer),
    };
  };
}

/** A record may fit any number of the stages. */
function matching(strict: boolean): SubjectOf {
  return (_, large, random) => {
    const pattern = ['x', 'y', 'z'].slice(0, random.int(1, 3)).map((as) => {
      const fitting = Array.from({ length: 150 }, () => random.chance(strict ? 0.8 : 0.55));
      return { as, where: ({ id }: Event) => fitting[id], times: random.pick([1, 1, 2, 3]) };
    });
    const rule = { within: 2 * large, strict, pattern };
    return {
      step: (left, right) => left.union('both', right).match('step', { partitionBy: 'k', ...rule }),
      model: (arrivals) => matchModel(arrivals, rule),
    };
  };
}

const SUBJECTS: Record<string, SubjectOf> = {
  'tumbling windows': (_, size) => windowed(tumbling(size), (arrivals) => slidingModel(arrivals, size, size)),
  'sliding windows': (every, size) => windowed(sliding(size, every), (arrivals) => slidingModel(arrivals, size, every)),
  sessions: (gap) => windowed(session(gap), (arrivals) => sessionModel(arrivals, gap)),
  'count windows': (size) => windowed(countWindow(size), (arrivals) => countModel(arrivals, size)),
  joins: (small) => ({
    step: (left, right) => left.join('step', right, { on: 'k', within: small - 1, combine }),
    model: (arrivals) => joinModel(arrivals, [1 - small, small - 1]),
  }),
  lookups: () => ({ step: (left, right) => left.lookup('step', right, { on: 'k', combine }), model: lookupModel }),
  'lookups with a ttl': (ttl) => ({
    step: (left, right) => left.lookup('step', right, { on: 'k', ttl, combine }),
    model: (arrivals) => lookupModel(arrivals, ttl),
  }),
  'inner joins over a range': joinBetween('inner', []),
  'left joins': joinBetween('left', [0]),
  'right joins': joinBetween('right', [1]),
  'full joins': joinBetween('full', [0, 1]),
  'reordered records': () => ({
    step: (left, right) => left.union('both', right).reorder('step', { partitionBy: 'k' }),
    model: reorderModel,
  }),
  matches: matching(false),
  'strict matches': matching(true),
};

/** The models of windows count through the milliseconds. */
const IN_WHOLE_MS = /windows/;

function drawEvents(random: Random, side: number, fractions: number[]): Event[] {
  const disorder = random.pick([0, 5, 25]);
  let now = -30;
  return Array.from({ length: random.int(20, 50) }, (_, n) => {
    now += random.int(0, 4);
    const t = now - random.int(0, disorder) + random.pick(fractions);
    return { id: side * 100 + n, k: random.pick(['a', 'a', 'b', 'c', null]), t, side };
  });
}

test.each(Object.entries(SUBJECTS))('%s agree with a naive model on disordered input', async (name, subjectOf) => {
  let rows = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = new Random(seed);
    const small = random.int(1, 8);
    const { step, model } = subjectOf(small, small + random.int(0, 12), random);
    const fractions = IN_WHOLE_MS.test(name) || seed % 2 ? [0] : [0, 0.25, 0.5];
    const [left, right] = [drawEvents(random, 0, fractions), drawEvents(random, 1, fractions)];
    const lateness = [random.pick([0, 3, 15]), random.pick([0, 3, 15])];

    const pipeline = new Pipeline('model');
    const result = step(
      pipeline.source<Event>('left', { eventTime: 't', lateness: lateness[0] }),
      pipeline.source<Event>('right', { eventTime: 't', lateness: lateness[1] }),
    );
    result.sink('out');
    result.late.sink('late');
    const expected = model(arrivalsOf([left, right], lateness));
    if (expected.times) timesOf(result).sink('times');

    const { outputs } = await runBothWays(pipeline, { left, right });
    expect(outputs, `seed ${seed}`).toEqual(expected);
    rows += outputs.out.length;
  }
  expect(rows).toBeGreaterThan(5 * SEEDS);
});
