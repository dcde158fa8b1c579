import { Pipeline, type Stream } from 'shardline';
import { startTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../dist/planner/config/config.js';
import { makePlan } from '../../dist/planner/planner.js';
import { at, chain, fail, timed } from './harness.js';

interface Event {
  id: string;
  k: string;
  t: number;
}

/** 'D5 A7:b' is a decline at time 5 with the key a, then an approval at 7 with the key b. */
const script = (text: string): Event[] =>
  text.split(' ').map((id) => ({ id, k: id.split(':')[1] ?? 'a', t: Number.parseFloat(id.slice(1)) }));
const is = (letter: string) => (event: Event) => event.id[0] === letter;
const pattern = [
  { as: 'declines', where: is('D'), times: 3 },
  { as: 'approval', where: is('A') },
] as const;
const fraud = (events: Stream<Event>, options = {}) =>
  events.match('match', { partitionBy: 'k', within: 10, pattern, ...options });

async function found(text: string, options = {}, lateness = 0) {
  const idsOf = ({ declines, approval }) => [...declines, ...approval].map(({ id }) => id).join(' ');
  const { out, dead, error } = await timed(script(text), (s) => fraud(s, options).map('ids', idsOf), lateness);
  return { out, error, dead: dead.map(({ code, record, origin }) => [code, record.id, origin.line]) };
}

describe('reorder', () => {
  test('gives a record as soon as the clock reaches its time, and refuses one behind the clock', async () => {
    const run = startTest(chain((s) => s.reorder('order'), { eventTime: 't', lateness: 10 }));
    await run.send('in', ...at(7, 5.5, 5));
    await run.advanceTo(5);
    expect(run.outputs.out).toEqual(at(5));
    await run.send('in', ...at(5, 4.75));
    expect(run.outputs.out).toEqual(at(5, 5));
    expect(run.deadLetters).toMatchObject([{ code: 'late', record: { t: 4.75 } }]);
    await run.end();
    expect(run.outputs.out).toEqual(at(5, 5, 5.5, 7));
  });

  test('sorts a buffer of thousands, ties by arrival', async () => {
    const records = Array.from({ length: 3000 }, (_, n) => ({ n, k: n % 7, t: n < 2500 ? n >> 1 : (n * 7919) % 1300 }));
    const { out } = await timed(records, (s) => s.reorder('order', { partitionBy: 'k' }), 5000);
    expect(out).toEqual(records.toSorted((a, b) => a.t - b.t));
  });
});

describe('match', () => {
  test('gives the key fields, then the records of each stage', async () => {
    const { text } = await timed(script('D1 D2 D3 A4'), fraud);
    const [one, two, three, four] = script('D1 D2 D3 A4');
    expect(text.out).toBe(`${JSON.stringify({ k: 'a', declines: [one, two, three], approval: [four] })}\n`);
  });

  test.each([
    ['finds a sequence that came out of order', 'D1 D2 A4 D3', ['D1 D2 D3 A4']],
    ['passes over other records, and other keys', 'D1 X2 D3 A4 D5:b D6 A7', ['D1 D3 D6 A7']],
    ['gives the candidate that started first, and drops the rest', 'D1 D2 D3 D4 A5 D6 A7', ['D1 D2 D3 A5']],
    ['allows exactly `within`', 'D1.5 D2 D3 A11.5 D20 D21 D22 A30.25', ['D1.5 D2 D3 A11.5']],
    ['goes on with a younger candidate when the oldest runs out of time', 'D1 D5 D6 D7 D8 A12', ['D5 D6 D7 A12']],
  ])('%s', async (_, text, out) => {
    expect(await found(text, {}, 2)).toEqual({ out, dead: [] });
  });

  test('with strict, another record of the key ends a candidate', async () => {
    const { out } = await found('D1 D2 X3 D4 A5 D6 D7 D8 X8:b D9 A10', { strict: true });
    expect(out).toEqual(['D7 D8 D9 A10']);
  });

  test.each([0, 50])(
    'a record on which `where` throws is a dead letter, and changes nothing (lateness %i)',
    async (lateness) => {
      const picky = [pattern[0], { as: 'approval', where: (e: Event) => (e.t === 3 ? fail('no') : is('A')(e)) }];
      expect(await found('D1 D2 D2 D3 D3 A4', { pattern: picky, strict: true }, lateness)).toEqual({
        out: ['D1 D2 D2 A4'],
        dead: [
          ['error', 'D3', 4],
          ['error', 'D3', 5],
        ],
      });
    },
  );

  test('an async `where` fails the run', async () => {
    const { error } = await found('D1', { pattern: [{ as: 'x', where: async () => false }] });
    expect(error).toContain('returned a promise');
  });

  test('calls each `where` at most once for a record, however many candidates there are', async () => {
    let calls = 0;
    const counted = pattern.map((stage) => ({ ...stage, where: (event: Event) => ++calls && stage.where(event) }));
    const pipeline = chain((s: Stream<Event>) => fraud(s, { pattern: counted, within: '1h' }), { eventTime: 't' });
    const run = startTest(pipeline, { repeat: false });
    await run.send('in', ...script(`${Array.from({ length: 1000 }, (_, t) => `D${t}`).join(' ')} A1000`));
    expect(run.outputs.out).toMatchObject([{ declines: at(0, 1, 2), approval: at(1000) }]);
    expect(calls).toBeLessThanOrEqual(2 * 1001);
  });

  test('the testing kit finds a `where` that changes its record', async () => {
    const changing = [{ as: 'x', where: (event: Event) => event.t++ }];
    const run = startTest(chain((s: Stream<Event>) => fraud(s, { pattern: changing }), { eventTime: 't' }));
    await expect(run.send('in', ...script('D1'))).rejects.toThrow('step "match" changed the record');
  });

  test.each([
    [{ pattern: [] }, 'step "match": pattern must be a list of one or more'],
    [{ pattern: [is('D')] }, 'pattern must be a list'],
    [{ pattern: [{ where: is('D') }] }, 'step "match", pattern[0]: as must be a name'],
    [{ pattern: [pattern[0], { as: 'x' }] }, 'pattern[1]: where must be a function'],
    [{ pattern: [{ ...pattern[0], times: 0 }] }, 'pattern[0]: times must be a whole number, 1 or more'],
    [{ pattern: [{ ...pattern[1], time: 2 }] }, 'there is no option "time". It takes as, times, where.'],
    [{ pattern: [pattern[0], pattern[0]] }, 'Give each stage its own name'],
    [{ pattern: [{ ...pattern[0], as: 'k' }] }, 'which the row needs for the key field'],
    [{ within: undefined }, 'within must be given'],
    [{ strict: 'yes' }, 'strict must be true or false'],
    [{ partitionBy: () => 1 }, 'not a function'],
  ])('a bad option is refused when the pipeline loads (%#)', (options, message) => {
    expect(() => fraud(new Pipeline('test').source<Event>('in'), options)).toThrow(message);
  });
});

describe('the plan', () => {
  const planOf = (build: (events: Stream<Event>) => Stream<unknown>) =>
    makePlan(graphOf(chain(build, { eventTime: 't' })), DEFAULT_CONFIG, { target: 'lambda', parallelism: 4 });

  test('keeps a reorder, a match and a step by the same key in one parallel segment', () => {
    const { segments } = planOf((s) =>
      fraud(s.reorder('order', { partitionBy: 'k' })).distinct('once', { partitionBy: 'k' }),
    );
    expect(segments[1]).toMatchObject({ steps: ['order', 'match', 'once'], partitionBy: ['k'], parallelism: 4 });
  });

  test('sees hidden state in a `where`', () => {
    let seen = 0;
    const { steps } = planOf((s) => fraud(s, { pattern: [{ as: 'x', where: () => seen++ > 0 }] }));
    expect(steps.find(({ name }) => name === 'match')).toMatchObject({ state: 'unknown', mutates: ['seen'] });
  });

  test('refuses a source without event times', () => {
    expect(() => chain((s) => s.reorder('order')).validate()).toThrow('step "order" puts records in order of time');
  });
});
