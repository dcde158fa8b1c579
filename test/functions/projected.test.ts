import { readdirSync, readFileSync } from 'node:fs';
import { type Stream, tumbling } from 'shardline';
import { describe, expect, test } from 'vitest';
import { LANE_BLOBS } from '../../dist/functions/protocol/blobs.js';
import { Random } from '../../examples/random.js';
import { noise } from '../simulator/dice.js';
import { LATE_EVENT, projectedDeployment, thaw } from '../simulator/fixture.js';
import { checkOutput } from '../simulator/oracle.js';
import { deadLetters, type Event, messages, output, pause, pipelineWith, simulate } from '../simulator/pipelines.js';
import { type Simulation, topologyOf } from '../simulator/simulation.js';

const SETTINGS = { parallelism: 2, runner_idle_time: -1 };
const ALWAYS = { minProjectedBytes: 0 };

const totals = (input: Stream<Event>) =>
  input.aggregate('totals', { partitionBy: 'key', window: tumbling('10s'), fields: (a) => ({ sum: a.sum('n') }) });

/** About 200 kB, nearly all of it in a field that only some code reads. */
const batchAt = (t: number): Event[] =>
  Array.from({ length: 400 }, (_, n) => ({ key: `k${n % 4}`, n, t, text: noise(n, 500) }));

const put = (simulation: Simulation, events: object[]) =>
  simulation.put('in', events.map((event) => JSON.stringify(event)).join('\n'));

const splitBlobs = ({ world }: Simulation) => world.aws.blobs.names(LANE_BLOBS).filter((name) => name.includes('/in='));

async function putEach(simulation: Simulation, ...batches: object[][]): Promise<void> {
  for (const batch of batches) {
    put(simulation, batch);
    await simulation.run(3000);
  }
}

describe('a large batch', () => {
  test('costs one put, is stored once, and is not read back while no whole record is needed', async () => {
    const simulation = simulate(pipelineWith(totals, 't'), SETTINGS);
    const { meter } = simulation.world;
    await putEach(simulation, batchAt(0), batchAt(10_000));
    expect(output(simulation).map(({ sum }) => sum)).toEqual([19_800, 19_900, 20_000, 20_100]);
    expect(meter.total('blobs.put', 'split').calls).toBe(2);
    expect(meter.total('blobs.put', 'split').bytes).toBeLessThan(1.1 * 2 * JSON.stringify(batchAt(0)).length);
    expect(meter.total('log.put', 'split').bytes).toBeLessThan(15_000);
    expect(meter.total('blobs.get').calls).toBe(0);
  });

  test('gives late records whole dead letters, with one get for all of them in a lane', async () => {
    const simulation = simulate(pipelineWith(totals, 't'), SETTINGS);
    const late = [1, 2, 3].map((n) => ({ key: 'a', n, t: 5, text: 'é"', more: [{ n }] }));
    await putEach(simulation, [late[0], ...batchAt(10_000), late[1], ...batchAt(10_001), late[2]]);
    expect(deadLetters(simulation).map(({ code, record }) => [code, record])).toEqual([
      ['late', late[1]],
      ['late', late[2]],
    ]);
    expect(simulation.world.meter.total('blobs.get').calls).toBe(1);
    await checkOutput(simulation);
  });

  test('is kept while its epoch is in flight, and collected afterwards', async () => {
    const simulation = simulate(pipelineWith(totals, 't'), SETTINGS);
    const late = { key: 'a', n: 1, t: 5, text: 'kept' };
    pause(simulation, 'totals', 0, 1);
    await putEach(simulation, [...batchAt(10_000), late], batchAt(10_001), batchAt(10_002));
    await simulation.run(130_000);
    expect(splitBlobs(simulation)).toHaveLength(3);
    pause(simulation, 'totals');
    await simulation.run(70_000);
    expect(deadLetters(simulation).map(({ record }) => record)).toEqual([late]);
    // The head points into the last one.
    expect(splitBlobs(simulation)).toHaveLength(1);
    expect(messages(simulation)).toBe('');
  });
});

test.each([
  ['is small', (input: Stream<Event>) => totals(input), batchAt(0).slice(0, 10)],
  ['is mostly filtered out', (input: Stream<Event>) => totals(input.filter('few', ({ n }) => n < 8)), batchAt(0)],
])('a batch that %s is not stored', async (_, build, batch) => {
  const simulation = simulate(pipelineWith(build, 't'), SETTINGS);
  await putEach(simulation, batch, [{ key: 'a', n: 0, t: 10_000 }]);
  expect(simulation.world.meter.total('blobs.put', 'split').calls).toBe(0);
  expect(output(simulation)).toHaveLength(4);
});

describe('code that is deployed while projected frames are in flight', () => {
  const reading = (step: (count: number, event: Event) => [number, unknown]) =>
    pipelineWith((input) => input.scan('read', { partitionBy: 'key', init: () => 0, step }));
  const events = batchAt(0);

  test.each([
    ['another field', reading((count, { text }) => [count, text]), events.map(({ text }) => text)],
    ['the whole record', reading((count, event) => [count, { ...event }]), events],
  ])('can read %s', async (_, after, expected) => {
    const simulation = simulate(
      reading((count, { n }) => [count, n]),
      SETTINGS,
    );
    pause(simulation, 'read', 0, 1);
    await putEach(simulation, events);
    expect(simulation.world.meter.total('log.put', 'split').bytes).toBeLessThan(10_000);
    simulation.deploy(topologyOf(after, SETTINGS));
    pause(simulation, 'read');
    await simulation.drain();
    expect(output(simulation)).toEqual(expected);
  });

  test('can read more of rows that have been passed on through a second shuffle', async () => {
    const twice = (step: (count: number, event: Event) => [number, unknown]) =>
      pipelineWith(
        (input) =>
          input.distinct('once', { partitionBy: 'n' }).scan('read', { partitionBy: 'key', init: () => 0, step }),
        't',
      );
    const simulation = simulate(
      twice((count, { n }) => [count, n]),
      SETTINGS,
    );
    pause(simulation, 'read', 0, 1);
    await putEach(simulation, events);
    await simulation.run(70_000);
    const { meter } = simulation.world;
    expect(meter.total('log.put', 'once').bytes + meter.total('blobs.put', 'once').bytes).toBeLessThan(40_000);
    simulation.deploy(
      topologyOf(
        twice((count, { text }) => [count, text]),
        SETTINGS,
      ),
    );
    pause(simulation, 'read');
    await simulation.drain();
    expect(output(simulation)).toEqual(events.map(({ text }) => text));
  });
});

test('projected values arrive exactly', async () => {
  const random = new Random(1);
  const edges = [0, 2 ** 29, 2 ** 30, 2 ** 31, 2 ** 32, 2 ** 53 - 2].flatMap((n) => [n, n - 1, n + 1, -n, 0.1 - n]);
  const texts = [...edges.map(String), '-0', '5e-324', '1e308', '18446744073709551617', '"é\\n"', 'null', '[1,{}]'];
  const pipeline = pipelineWith((input) =>
    input.scan('show', { partitionBy: 'key', init: () => 0, step: (_, { n }) => [0, [n, Object.is(n, -0)]] }),
  );
  const simulation = simulate(pipeline, SETTINGS, {}, ALWAYS);
  const line = () => `{"key":${random.int(0, 3)},"n":${random.pick(texts)},"text":""}`;
  simulation.put('in', Array.from({ length: 3000 }, line).join('\n'));
  await simulation.drain();
  expect(splitBlobs(simulation)).toHaveLength(1);
  expect(output(simulation)).toHaveLength(3000);
  await checkOutput(simulation);
});

const FOLDER = new URL('../fixtures/projected/', import.meta.url);

test.each(readdirSync(FOLDER))('the fixture %s resumes, and finds a late record in the stored input', async (name) => {
  const simulation = projectedDeployment();
  thaw(simulation, JSON.parse(readFileSync(new URL(name, FOLDER), 'utf8')));
  await simulation.drain();
  expect(output(simulation)).toEqual([
    { key: 'a', windowStart: 0, windowEnd: 10_000, sum: 1.5 },
    { key: 7, windowStart: 0, windowEnd: 10_000, sum: -2 },
  ]);
  expect(deadLetters(simulation).map(({ record }) => record)).toEqual([LATE_EVENT]);
  expect(simulation.world.meter.total('blobs.get', 'totals').calls).toBeGreaterThan(0);
});
