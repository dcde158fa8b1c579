import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { OUTPUT_COPIES } from '../../dist/local/emulator/plan.js';
import { fixtureDeployment, thaw } from '../simulator/fixture.js';
import { checkOutput } from '../simulator/oracle.js';
import {
  deadLetters,
  ofKey,
  output,
  pause,
  pipelineWith,
  send,
  simulate,
  sums,
  sumsOf,
} from '../simulator/pipelines.js';
import { type Simulation, topologyOf } from '../simulator/simulation.js';
import { simulateEmulated } from './emulated.js';

const wide = (parallelism: number) => ({ out: { type: 's3', parallelism } });
const upTo = (last: number) => Array.from({ length: last }, (_, at) => at + 1);

/** Each record makes an epoch of its own, and one line. */
async function sendEpochs(simulation: Simulation, count: number): Promise<void> {
  for (let sent = 0; sent < count; sent++) {
    send(simulation, ...ofKey('a', 1));
    await simulation.run(1500);
  }
}

const firstsIn = (names: string[]) => names.map((name) => Number(/(\d+)\.jsonl$/.exec(name)?.[1]));
const objects = ({ world }: Simulation) => firstsIn(world.aws.outputBucket.names('out/'));

describe('a merge with several lanes', () => {
  test('goes on writing past a stuck lane, under the numbers that one lane would give', async () => {
    const simulation = simulate(sums(), {}, wide(2));
    pause(simulation, 'merge', 1);
    await sendEpochs(simulation, 12);
    await simulation.run(5000);
    // Epochs 4 to 7, and 12, are lane 1's.
    expect(sumsOf(simulation)).toEqual([1, 2, 3, 8, 9, 10, 11]);
    expect(objects(simulation)).toEqual(expect.arrayContaining([0, 7]));
    expect(await simulation.status()).toMatchObject({ doneEpoch: 0, holdUp: { stage: 'merge', lane: 1 } });

    pause(simulation, 'merge');
    await simulation.drain();
    expect(sumsOf(simulation)).toEqual(upTo(12));
    expect(await simulation.status()).toMatchObject({ drained: true, nextOutput: { out: 12 } });
    expect((await simulation.status()).counts).toEqual(await checkOutput(simulation));
  });

  test('writes a backlog as one object for each turn, within the budget of a transaction', async () => {
    const simulation = simulate(sums(), {}, wide(2));
    pause(simulation, 'merge', 0, 1);
    await sendEpochs(simulation, 19);
    await simulation.run(5000);
    pause(simulation, 'merge');
    await simulation.drain();
    expect(objects(simulation)).toEqual([0, 3, 7, 11, 15]);
    expect(simulation.world.commits.filter(({ stage }) => stage === 'merge')).toHaveLength(5);
  });

  test('gives each lane only its share of the bytes', async () => {
    const simulation = simulate(
      pipelineWith((input) => input),
      { parallelism: 1 },
      wide(4),
      { shardBudgetBytes: 0 },
    );
    for (let n = 0; n < 16; n++) {
      send(simulation, ...upTo(200).map((at) => ({ key: `k${at * at * 7919 + n}`, n: at })));
      await simulation.drain();
    }
    const { meter } = simulation.world;
    expect(output(simulation)).toHaveLength(3200);
    expect(meter.total('blobs.get', 'merge').bytes).toBeLessThanOrEqual(meter.total('blobs.put', 'split').bytes);
    const written = simulation.world.commits.filter(({ stage }) => stage === 'merge');
    const byLane = upTo(4).map((lane) => written.filter((commit) => commit.lane === String(lane - 1)));
    expect(byLane.map((commits) => commits.reduce((sum, commit) => sum + commit.outputs, 0))).toEqual([
      800, 800, 800, 800,
    ]);
  });

  test('numbers dead letters across its lanes', async () => {
    const simulation = simulate(sums(), {}, wide(3));
    for (let n = 0; n < 14; n++) {
      simulation.put('in', `{broken ${n}`, 'a');
      await simulation.drain();
    }
    expect(deadLetters(simulation)).toHaveLength(14);
    expect(firstsIn(simulation.world.aws.blobs.names('dead-letters/'))).toEqual(upTo(14).map((n) => n - 1));
    await checkOutput(simulation);
  });

  test("holds the emulator's copies back until those before them are written", async () => {
    const simulation = simulateEmulated(topologyOf(sums(), {}, wide(2)));
    const copies = () => firstsIn(simulation.world.aws.blobs.names(OUTPUT_COPIES));
    pause(simulation, 'merge', 1);
    await sendEpochs(simulation, 12);
    await simulation.run(10_000);
    expect(Math.max(...copies())).toBeLessThan(3);
    pause(simulation, 'merge');
    await simulation.drain();
    expect(sumsOf(simulation)).toEqual(upTo(12));
  });

  test('numbers on through upgrades to more lanes and back to one', async () => {
    const simulation = simulate(sums(), {}, wide(1));
    for (const lanes of [3, 2, 1]) {
      await sendEpochs(simulation, 7);
      const next = topologyOf(sums(), {}, wide(lanes));
      await simulation.upgrade(next);
      simulation.deploy(next);
    }
    await sendEpochs(simulation, 7);
    await simulation.drain();
    expect(sumsOf(simulation)).toEqual(upTo(28));
    await checkOutput(simulation);
  });
});

const FIXTURES = new URL('../fixtures/wide-merge/', import.meta.url);

test.each(readdirSync(FIXTURES))('the lines and tallies in flight in the fixture %s are written', async (name) => {
  const simulation = fixtureDeployment(2);
  const { outputBucket, blobs } = simulation.world.aws;
  thaw(simulation, JSON.parse(readFileSync(new URL(name, FIXTURES), 'utf8')));
  await simulation.run(30_000);
  expect(simulation.world.errors).toEqual([]);
  expect(sumsOf(simulation)).toEqual(upTo(8));
  expect(firstsIn(outputBucket.names('sums/'))).toEqual([0, 2, 5]);
  expect(firstsIn(blobs.names('dead-letters/'))).toEqual([0, 1]);
});
