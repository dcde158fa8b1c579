import { expect, test } from 'vitest';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { createOperator, schemaOf } from '../../dist/pipeline/step.js';
import { checkSchemas, restoreState, saveState } from '../../dist/state/saved-state.js';
import { KeyedStore } from '../../dist/state/store.js';
import { Random } from '../../examples/random.js';
import { chain } from '../pipeline/harness.js';

const combine = (left, right) => [left?.id, right?.id];
const join = (options) => (s) => s.join('s', s, { on: 'k', combine, ...options });
const lookup = (options) => (s) => s.lookup('s', s, { on: 'k', combine, ...options });
const pattern = [
  { as: 'a', where: ({ id }) => id % 3 > 0, times: 2 },
  { as: 'b', where: ({ id }) => id % 5 === 0 },
];
const match = (options) => (s) => s.match('s', { partitionBy: 'k', within: 12, pattern, ...options });

/** One step's operator and store, driven as a lane would drive them. */
function laneOf(build, results: unknown[] = [], clock = -Infinity) {
  const step = graphOf(chain(build, { eventTime: 't' })).step('s');
  let arrival = 0;
  const outlet = {
    clock,
    keyOf: ({ k }) => k,
    stamp: () => [arrival],
    wholeJson() {},
    firing() {},
    emit: (value, time) => results.push([value, time]),
    snapshot: (value) => value,
    late() {},
    reject(thrown) {
      throw thrown;
    },
  };
  const store = new KeyedStore();
  const operator = createOperator(step, outlet, store);
  const steps = [{ name: 's', schema: schemaOf(step), routedBy: ['k'], store }];
  return {
    steps,
    outlet,
    take(record, clock: number) {
      arrival = record.id;
      operator.onRecord({ value: record, time: record.t, origin: null }, record.slot ?? 0);
      this.advance(clock);
    },
    advance(clock: number) {
      if (clock <= outlet.clock) return;
      outlet.clock = clock;
      operator.advance();
    },
    save: (all: boolean) => saveState(steps, all, {}, true),
  };
}

const STEPS = Object.entries({
  'full join': join({ type: 'full', between: [-2, 9] }),
  'left join of earlier partners': join({ type: 'left', between: [-9, -2] }),
  'lookup with a ttl': lookup({ ttl: 6 }),
  reorder: (s) => s.reorder('s', { partitionBy: 'k' }),
  match: match({}),
  'strict match': match({ strict: true }),
});

function drawRecords(random: Random, count: number) {
  const keys = random.pick([1, 4, 12]);
  return Array.from({ length: count }, (_, id) => ({
    id,
    k: random.chance(0.05) ? null : random.int(1, keys),
    t: (id >> 1) + random.int(0, 6),
    slot: random.chance(0.25) ? 1 : 0,
  }));
}

test.each(STEPS)('a %s gives the same results when it is restored from its deltas at any point', (_, build) => {
  for (let seed = 1; seed <= 12; seed++) {
    const random = new Random(seed);
    const [expected, results, saves] = [[], [], []];
    const unbroken = laneOf(build, expected);
    let lane = laneOf(build, results);
    for (const record of drawRecords(random, 120)) {
      for (const each of [unbroken, lane]) each.take(record, record.id >> 1);
      if (random.chance(0.7)) continue;
      saves.push(lane.save(saves.length === 0));
      if (random.chance(0.6)) continue;
      lane = laneOf(build, results, lane.outlet.clock);
      for (const save of saves) restoreState(save, lane.steps, () => true);
    }
    for (const each of [unbroken, lane]) each.advance(Infinity);
    expect(results, `seed ${seed}`).toEqual(expected);
    expect(expected.length).toBeGreaterThan(0);
  }
});

test.each(STEPS)('a %s holds no more after ten times the records, and nothing once time has passed', (_, build) => {
  const lane = laneOf(build);
  const empty = lane.save(true).length;
  const sizes = [];
  for (const record of drawRecords(new Random(1), 5000)) {
    lane.take(record, record.id >> 1);
    if (record.id % 50 === 0) sizes.push(lane.save(true).length);
  }
  expect(Math.max(...sizes)).toBeLessThan(2 * Math.max(...sizes.slice(0, 10)));
  lane.advance(3000);
  expect(lane.save(true).length).toBe(empty);
});

test('one more candidate among thousands is saved as a small delta', () => {
  const lane = laneOf(match({ within: '1h' }));
  const take = (t: number) => lane.take({ id: 15 * t + 1, k: 1, t }, t);
  for (let t = 0; t < 5000; t++) take(t);
  expect(lane.save(true).length).toBeGreaterThan(100_000);
  take(5000);
  expect(lane.save(false).length).toBeLessThan(600);
});

function checkAfterChange(before, after) {
  const lane = laneOf(before);
  lane.take({ id: 1, k: 1, t: 5 }, 0);
  return () => checkSchemas(lane.save(true), laneOf(after).steps);
}

test.each([
  ['an inner join becomes an outer one', join({ within: 5 }), join({ within: 5, type: 'left' })],
  ['an outer join becomes an inner one', join({ within: 5, type: 'full' }), join({ within: 5 })],
  ["an outer join's range changes", join({ within: 5, type: 'left' }), join({ between: [0, 5], type: 'left' })],
  ['a match becomes strict', match({}), match({ strict: true })],
  ["a match's within changes", match({}), match({ within: 13 })],
  ["a match's stages change places", match({}), match({ pattern: pattern.toReversed() })],
  ["a stage's times change", match({}), match({ pattern: [pattern[0], { ...pattern[1], times: 2 }] })],
])('state is refused when %s', (_, before, after) => {
  expect(checkAfterChange(before, after)).toThrow('step "s" has state from when it was');
});

test.each([
  ['an inner join gets a range', join({ within: 5 }), join({ between: [0, 9], type: 'inner' })],
  [
    'the same range is written another way',
    join({ within: 0, type: 'left' }),
    join({ between: ['-0s', 0], type: 'left' }),
  ],
  ['a lookup gets a ttl', lookup({}), lookup({ ttl: 5 })],
])('state is kept when %s', (_, before, after) => {
  expect(checkAfterChange(before, after)()).toEqual([]);
});
