import { Pipeline, type Stream, session, sliding, tumbling } from 'shardline';
import { expect, test } from 'vitest';
import { readErasures } from '../../dist/functions/protocol/erasures.js';
import { erasureOf } from '../../dist/pipeline/erasure.js';
import { eraseIn, placesOf, replayIn } from '../simulator/commands.js';
import { delivered } from '../simulator/delivered.js';
import { checkOutput } from '../simulator/oracle.js';
import {
  deadLetters,
  type Event,
  ofKey,
  output,
  pause,
  pipelineWith,
  send,
  simulate,
  summed,
  sums,
} from '../simulator/pipelines.js';
import { START_MS } from '../simulator/simulation.js';

const GONE = 'gone@example.com';
const EARLY_MS = START_MS - 3_600_000;
const partitionBy = 'key';

/** Every kind of keyed state, each with a sink of its own. */
function everyKind(): Pipeline {
  const pipeline = new Pipeline('kinds');
  const input = pipeline.source<Event>('in', { eventTime: 't', lateness: '1m' });
  const { odd, even } = input.route('parity', ({ n }) => (n % 2 ? 'odd' : 'even'), ['odd', 'even']);
  const combine = (left?: Event, right?: Event) => [left, right];
  const windowed = (name: string, options: object) =>
    input.aggregate(name, { partitionBy, window: tumbling('5m'), fields: (a) => ({ sum: a.sum('n') }), ...options });
  const streams: Stream<unknown>[] = [
    summed(input),
    input.distinct('once', { partitionBy: ['n', 'key'], ttl: '5m' }),
    input.process('timed', {
      partitionBy,
      init: () => 0,
      onRecord({ n }, context) {
        context.state += n;
        context.setTimer(context.time + 1000);
      },
      onTimer: (_, context) => context.emit([context.key, context.state]),
    }),
    windowed('sliding', { window: sliding('4m', '2m') }),
    windowed('sessions', { window: session('10s') }),
    windowed('revised', { early: '1m', allowLate: '1m' }),
    input.reorder('ordered', { partitionBy }),
    input.match('twice', { partitionBy, within: '1m', pattern: [{ as: 'pair', where: () => true, times: 2 }] }),
    odd.join('inner', even, { on: 'key', within: '1m', combine }),
    odd.join('full', even, { on: 'key', within: '1s', type: 'full', combine }),
    odd.lookup('latest', even, { on: 'key', combine }),
  ];
  for (const [at, stream] of streams.entries()) stream.sink(`out${at}`);
  return pipeline;
}

test.each([1, 3])(
  'at parallelism %i, every kind of step goes on as if it had never seen the key',
  async (parallelism) => {
    const at = (key: string, ...numbers: number[]) => numbers.map((n) => ({ key, n, t: EARLY_MS + n }));
    const settings = { parallelism, runner_idle_time: -1 };
    const [erased, unseen] = [simulate(everyKind(), settings), simulate(everyKind(), settings)];
    const linesOf = ({ world, topology }: typeof erased) =>
      topology.plan.sinks.map((sink) => delivered(world.aws, sink));
    const outputAfter = async (simulation: typeof erased) => {
      const before = linesOf(simulation);
      send(simulation, ...at(GONE, 1, 4), ...at('kept', 1, 6), ...at('last', 1_000_000));
      await simulation.drain();
      return linesOf(simulation).map((lines, sink) => lines.slice(before[sink].length));
    };

    send(erased, ...at('kept', 1), ...at(GONE, 1, 2, 3), ...at('kept', 2), ...at('other', 3));
    await erased.drain();
    expect(placesOf(erased, GONE)).not.toEqual([]);
    const { steps } = await eraseIn(erased, { key: GONE });
    expect(steps).toHaveLength(11);
    expect(steps.filter(({ keys }) => keys !== 1)).toEqual([{ step: 'once', keys: 3 }]);
    expect(placesOf(erased, GONE)).toEqual([]);
    const actual = await outputAfter(erased);
    await checkOutput(erased);

    send(unseen, ...at('kept', 1, 2), ...at('other', 3));
    await unseen.drain();
    expect(actual).toEqual(await outputAfter(unseen));
    expect(actual.filter((lines) => lines.length === 0)).toEqual([]);
  },
);

test("a table's row goes by the table's key, from every lane that has it", async () => {
  const pipeline = new Pipeline('rows');
  const people = pipeline.table<{ id: string }>('people', { key: 'id' });
  pipeline
    .source<Event>('in')
    .enrich('all', people, { combine: ({ key }, rows) => ({ key, rows: rows.length }) })
    .enrich('one', people, { on: 'key', combine: ({ rows }, row) => [rows, row !== undefined] })
    .sink('out');
  const simulation = simulate(pipeline, { parallelism: 2 }, { all: { parallelism: 3 } });
  for (const id of [GONE, 'kept']) simulation.put('people', JSON.stringify({ id }));
  await simulation.drain();
  expect(await eraseIn(simulation, { key: GONE })).toMatchObject({ steps: [], notSearched: ['people'] });
  expect((await eraseIn(simulation, { id: GONE })).steps).toEqual([{ step: 'people', keys: 1 }]);
  expect(placesOf(simulation, GONE)).toEqual([]);
  for (const key of [GONE, 'kept', 'kept']) {
    send(simulation, { key, n: 0 });
    await simulation.drain();
  }
  expect(output(simulation)).toEqual([
    [1, false],
    [1, true],
    [1, true],
  ]);
});

test('letters that hold the key are redacted in place, and the others are counted or left alone', async () => {
  const failing = (event: Event) => {
    throw new Error(`no ${event.key}`);
  };
  const simulation = simulate(
    pipelineWith((input) => summed(input, 'sum', failing)),
    { parallelism: 2 },
  );
  send(simulation, { key: GONE, n: 1 }, { key: 'kept', n: 2 }, { key: 'kept', n: 3, text: GONE });
  for (const text of [`{"key": "${GONE}", oops`, `{"key":"not-${GONE}",`]) simulation.put('in', text);
  await simulation.drain();
  const before = deadLetters(simulation);
  expect(await eraseIn(simulation, { key: GONE })).toMatchObject({ deadLetters: 2, otherLetters: 1 });
  const redacted = (at: number) => ({ ...before[at], reason: 'erased', record: null, erased: true });
  expect(deadLetters(simulation)).toEqual([redacted(0), before[1], before[2], redacted(3), before[4]]);
  const { leftOut } = await replayIn(simulation, { dryRun: true });
  expect(leftOut).toEqual(['it was erased', 'it was erased', expect.stringContaining('cannot be read')]);
});

test('the list of erasures says where each was sequenced, and does not hold its key', async () => {
  const simulation = simulate(sums(), { parallelism: 2 });
  send(simulation, ...ofKey(GONE, 1));
  await simulation.drain();
  await eraseIn(simulation, { key: GONE });
  const { shards } = await simulation.status();
  expect(await readErasures(simulation.world.aws.blobs)).toMatchObject([
    { erasure: erasureOf({ key: GONE }), epoch: 2, shards: shards.map(({ shard, sequence }) => ({ shard, sequence })) },
  ]);
  expect(placesOf(simulation, GONE)).toEqual([]);
});

test('an erasure that a lane holds up fails, names the lane, and is finished by running it again', async () => {
  const simulation = simulate(sums(), { parallelism: 2 });
  send(simulation, ...ofKey(GONE, 1));
  await simulation.drain();
  pause(simulation, 'sum', 1);
  await expect(eraseIn(simulation, { key: GONE })).rejects.toThrow(/lane 1 of "sum".*\nThe erasure is not complete/);
  pause(simulation, 'sum');
  await eraseIn(simulation, { key: GONE });
  expect(placesOf(simulation, GONE)).toEqual([]);
});
