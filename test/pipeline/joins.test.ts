import { type Duration, Pipeline, type Stream, type StreamWithLate } from 'shardline';
import { startTest } from 'shardline/testing';
import { describe, expect, test } from 'vitest';
import { fail, runBothWays, timesOf } from './harness.js';

interface Event {
  id: string;
  k?: unknown;
  t: number;
}
type Pairing = (left: Stream<Event>, right: Stream<Event>) => StreamWithLate<string, Event>;

/** 'L5 R7' is a record of the left input at time 5, then one of the right at 7. `L5:b` has the key b, not a. */
const script = (text: string): Event[] =>
  text.split(' ').map((id) => ({ id, k: id.split(':')[1] ?? 'a', t: Number.parseInt(id.slice(1), 10) }));

/** One source feeds both sides, so records arrive exactly as listed. */
function pipelineOf(pairing: Pairing, lateness = 0) {
  const pipeline = new Pipeline('test');
  const { L, R } = pipeline
    .source<Event>('in', { eventTime: 't', lateness })
    .route('side', (event) => event.id[0] as 'L' | 'R', ['L', 'R']);
  const pairs = pairing(L, R);
  pairs.sink('pairs');
  timesOf(pairs).sink('times');
  pairs.late.map('id', (event) => event.id).sink('late');
  return pipeline;
}

async function paired(pairing: Pairing, events: Event[], lateness = 0) {
  return (await runBothWays(pipelineOf(pairing, lateness), { in: events })).outputs;
}

const combine = (left?: Event, right?: Event) => `${left?.id}+${right?.id}`;
const join: Pairing = (left, right) => left.join('join', right, { on: 'k', within: '5ms', combine });
const lookup: Pairing = (left, right) => left.lookup('lookup', right, { on: 'k', combine });

describe('join', () => {
  test('pairs equal keys whose times differ by at most `within`, in either direction', async () => {
    const { pairs } = await paired(join, script('R4 R5 L10 R10:b R15 R16'));
    expect(pairs).toEqual(['L10+R5', 'L10+R15']);
  });

  test('emits when the second arrives, with partners in arrival order, at the later time', async () => {
    const { pairs, times } = await paired(join, script('R12 R8 L10 L9 R7'), 100);
    expect(pairs).toEqual(['L10+R12', 'L10+R8', 'L9+R12', 'L9+R8', 'L10+R7', 'L9+R7']);
    expect(times).toEqual([12, 10, 12, 9, 10, 9]);
  });

  test('keeps a record for as long as a partner could come on time', async () => {
    expect((await paired(join, script('L0 R5:b R5'))).pairs).toEqual(['L0+R5']);
  });

  test('never matches null or missing keys, nor keys of different types', async () => {
    const events = [null, undefined, 1].flatMap((k) => [
      { id: 'L', k, t: 0 },
      { id: 'R', k: k ? '1' : k, t: 0 },
    ]);
    expect(await paired(join, events)).toEqual({ pairs: [], times: [], late: [] });
  });

  test('sends a record of either side that is behind the clock to .late', async () => {
    expect(await paired(join, script('L10 R9 L9 R10'))).toMatchObject({ pairs: ['L10+R10'], late: ['R9', 'L9'] });
  });

  test('takes differently named fields as { left, right }', async () => {
    const pipeline = new Pipeline('test');
    const orders = pipeline.source<{ t: number; shop: string; id: number }>('orders', { eventTime: 't' });
    const payments = pipeline.source<{ t: number; order: number; to: string }>('payments', { eventTime: 't' });
    const on = { left: ['shop', 'id'], right: ['to', 'order'] } as const;
    orders.join('paid', payments, { on, within: '1s', combine: (order, payment) => [order.id, payment.t] }).sink('out');
    const { out } = await runBothWays(pipeline, {
      orders: [1, 2].map((id) => ({ t: id, shop: 's', id })),
      payments: [
        { t: 3, order: 2, to: 's' },
        { t: 4, order: 1, to: 'other' },
      ],
    });
    expect(out).toEqual([[2, 3]]);
  });
});

describe('an outer join', () => {
  const full =
    (from: Duration, to: Duration): Pairing =>
    (left, right) =>
      left.join('join', right, { on: 'k', type: 'full', between: [from, to], combine });

  test('gives records with no partner by deadline, then arrival, at the later of their time and deadline', async () => {
    const { pairs, times } = await paired(full('2ms', '10ms'), script('L1:b R13:c L0:d L3 R5 R4'), 100);
    expect(pairs).toEqual(['L3+R5', 'undefined+R4', 'L0:d+undefined', 'L1:b+undefined', 'undefined+R13:c']);
    expect(times).toEqual([5, 4, 10, 11, 13]);
  });

  test('waits until the clock is past the deadline, by however little', async () => {
    const run = startTest(pipelineOf(full(0, '10ms')));
    await run.send('in', ...script('L0 L0:b'));
    await run.advanceTo(10);
    await run.send('in', ...script('R10:b'));
    expect(run.outputs.pairs).toEqual(['L0:b+R10:b']);
    await run.advanceTo(10.001);
    expect(run.outputs.pairs).toEqual(['L0:b+R10:b', 'L0+undefined']);
  });

  test('gives a record at once when the clock has passed its deadline before it comes', async () => {
    const run = startTest(pipelineOf(full('-1s', '-5ms')));
    await run.send('in', ...script('R0 R10 L10:b L10'));
    expect(run.outputs.pairs).toEqual(['L10:b+undefined', 'L10+R0']);
  });

  test('gives records with a null key alone, at their deadlines', async () => {
    const events = script('L0 R1').map((event) => ({ ...event, k: null }));
    const { pairs, times } = await paired(full('-5ms', '5ms'), events);
    expect({ pairs, times }).toEqual({ pairs: ['L0+undefined', 'undefined+R1'], times: [5, 6] });
  });

  test('gives nothing that is late for the next step', async () => {
    const reordered: Pairing = (left, right) =>
      Object.assign(full('-3ms', '3ms')(left, right).reorder('next'), { late: left.filter('none', () => false) });
    const { outputs, dead } = await runBothWays(pipelineOf(reordered), { in: script('L0 R3:b L50 R50 L900') });
    expect(dead).toEqual([]);
    expect(outputs.pairs).toEqual(['L0+undefined', 'undefined+R3:b', 'L50+R50', 'L900+undefined']);
  });

  test('blames the record that was alone when combine throws, and counts a pair that threw as a pair', async () => {
    const picky = (left: Event, right?: Event) => (left.k === 'a' ? combine(left, right) : fail('no'));
    const pairing: Pairing = (left, right) =>
      left.join('join', right, { on: 'k', type: 'left', within: 5, combine: picky });
    const { outputs, dead } = await runBothWays(pipelineOf(pairing), { in: script('L0:b L1:c R2:c L3 R99:d') });
    expect(outputs.pairs).toEqual(['L3+undefined']);
    expect(dead.map(({ record, origin }) => [record.id, origin.line])).toEqual([
      ['R2:c', 3],
      ['L0:b', 1],
    ]);
  });
});

test.each([
  [{}, "within must be given, like '5m', or else between"],
  [{ within: 1, between: [0, 1] }, 'within or between, not both'],
  [{ between: '5m' }, 'between must be two durations'],
  [{ between: ['-5 min', 0] }, 'between must be two durations'],
  [{ between: [0, 1, 2] }, 'between must be two durations'],
  [{ between: ['5m', '-5m'] }, 'between goes from 5m back to -5m'],
  [{ within: '-5m' }, 'not a duration'],
  [{ within: 1, type: 'outer' }, "type must be one of 'inner', 'left', 'right', 'full'"],
  [{ within: 1, on: () => 1 }, 'on must be a field name or a list of them, not a function'],
  [{ within: 1, on: { left: 'k', right: [() => 1] } }, 'Compute the value in a map'],
])('a join with %o is refused when the pipeline loads', (options, message) => {
  expect(() => pipelineOf((left, right) => left.join('j', right, { on: 'k', combine, ...options } as never))).toThrow(
    message,
  );
});

describe('lookup', () => {
  test('with a ttl, a match serves until that long after its own time', async () => {
    const brief: Pairing = (left, right) => left.lookup('lookup', right, { on: 'k', ttl: '5ms', combine });
    // The clock jumps past R0's expiry while L4 is still held.
    expect((await paired(brief, script('R0 L4 L5 R90 L94'), 3)).pairs).toEqual(['L4+R0', 'L5+undefined', 'L94+R90']);
  });

  test('gives the match with the greatest time not after the record, or undefined', async () => {
    const { pairs } = await paired(lookup, script('L1 R2 R4 R5:b L6 R7 L900'));
    expect(pairs).toEqual(['L1+undefined', 'L6+R4', 'L900+R7']);
  });

  test('holds a record until the clock passes its time, so a match of the same time still counts', async () => {
    expect((await paired(lookup, script('R1 L5 R5 R6'))).pairs).toEqual(['L5+R5']);
  });

  test('of matches with one time, the last to arrive wins', async () => {
    expect((await paired(lookup, script('R3first R3second R2 L5'), 100)).pairs).toEqual(['L5+R3second']);
  });

  test('held records leave by time, then arrival, each with its own time', async () => {
    const { pairs, times } = await paired(lookup, script('L9:z L3:y L9:b L3:c'), 100);
    expect(pairs.map((pair) => pair.split('+')[0])).toEqual(['L3:y', 'L3:c', 'L9:z', 'L9:b']);
    expect(times).toEqual([3, 3, 9, 9]);
  });

  test("a record behind the clock goes to .late, but the other input's never do", async () => {
    const { pairs, late } = await paired(lookup, script('R1 R20:b L19 R3 R2 L20'));
    expect({ pairs, late }).toEqual({ pairs: ['L20+R3'], late: ['L19'] });
  });
});
