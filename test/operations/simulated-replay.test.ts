import { Pipeline, type Stream } from 'shardline';
import { describe, expect, test } from 'vitest';
import { Savepoint } from '../../dist/engine/savepoint/reader.js';
import { DEAD_LETTERS } from '../../dist/functions/protocol/deliver.js';
import { restoreSavepoint } from '../../dist/functions/savepoints/restore.js';
import { blobStorage } from '../../dist/functions/savepoints/storage.js';
import { takeSavepoint } from '../../dist/functions/savepoints/take.js';
import { replayIn } from '../simulator/commands.js';
import { FakeBucket } from '../simulator/fake-aws.js';
import {
  deadLetters,
  type Event,
  ofKey,
  output,
  pipelineWith,
  send,
  simulate,
  summed,
  sumsOf,
} from '../simulator/pipelines.js';

/** Sends the events through broken code, and then fixes it. */
async function failed<Out>(
  build: (input: Stream<Event>, check: (n: number) => void) => Stream<Out>,
  events: Event[],
  settings: object = {},
) {
  let isFixed = false;
  const check = (n: number) => {
    if (n === 666 || (n === 13 && !isFixed)) throw new Error('unlucky');
  };
  const pipeline = pipelineWith((input) => build(input, check));
  const simulation = simulate(pipeline, { parallelism: 2, ...settings });
  send(simulation, ...events);
  await simulation.drain();
  isFixed = true;
  return simulation;
}

const checked = (check: (n: number) => void) => (event: Event) => {
  check(event.n);
  return event;
};

test.each([1, 2])(
  'a record that had passed a distinct reaches the sink once, at parallelism %i',
  async (parallelism) => {
    const simulation = await failed(
      (input, check) => input.distinct('once', { partitionBy: 'n' }).map('check', checked(check)),
      ofKey('a', 1, 13, 13),
      { parallelism },
    );
    expect(await replayIn(simulation)).toEqual({ sent: 1, leftOut: [], stopped: {} });
    expect((await replayIn(simulation, { allowRepeats: true })).sent).toBe(0);
    expect(output(simulation)).toEqual(ofKey('a', 1, 13));
  },
);

test('a record enters with the value that its step was given, which its letter cannot show', async () => {
  const simulation = await failed(
    (input, check) =>
      input
        .map('rich', ({ n }) => ({ n, at: new Date(5), tags: new Set(['x']) }))
        .map('check', ({ n, at, tags }) => {
          check(n);
          return [at.getTime(), tags.has('x')];
        }),
    ofKey('a', 13),
  );
  await replayIn(simulation);
  expect(output(simulation)).toEqual([[5, true]]);
});

test('a record enters by its own input of a join, at its own time', async () => {
  let isFixed = false;
  const pipeline = new Pipeline('joined');
  const { left, right } = pipeline
    .source<Event>('in', { eventTime: 't', lateness: '1h' })
    .route('side', ({ n }) => (n > 0 ? 'left' : 'right'), ['left', 'right']);
  left
    .join('pairs', right, {
      on: 'key',
      within: '1s',
      combine(first, second) {
        if (!isFixed) throw new Error('not yet');
        return [first.n, second.n];
      },
    })
    .sink('out');
  const simulation = simulate(pipeline, { parallelism: 3 });
  const t = simulation.world.scheduler.nowMs - 600_000;
  send(simulation, { key: 'a', n: 1, t }, { key: 'a', n: 2, t }, { key: 'a', n: -1, t });
  await simulation.drain();
  isFixed = true;
  const { sent, leftOut } = await replayIn(simulation, { allowRepeats: true });
  expect([sent, leftOut]).toEqual([1, ['an earlier letter stands for the same record']]);
  expect(output(simulation)).toEqual([
    [1, -1],
    [2, -1],
  ]);
});

test('it tells what stopped the records that did not get through', async () => {
  const simulation = await failed(
    (input, check) =>
      input
        .map('check', checked(check))
        .filter('wanted', ({ key }) => key !== 'unwanted')
        .scan('count', { partitionBy: 'key', init: () => 0, step: (n, { key }) => [n + 1, key] }),
    [...ofKey('a', 13, 666), ...ofKey('unwanted', 13)],
  );
  expect(await replayIn(simulation)).toEqual({
    sent: 3,
    leftOut: [],
    stopped: {
      check: { dead: 1, late: 0, skipped: 0, dropped: 0 },
      wanted: { dead: 0, late: 0, skipped: 0, dropped: 1 },
    },
  });
  expect(output(simulation)).toEqual(['a']);
  const letters = deadLetters(simulation);
  expect(letters.map(({ record }) => record.n)).toEqual([13, 666, 13, 666]);
  expect(letters[3]).toEqual(letters[1]);
});

describe('only a step that took effect before it threw needs repeats allowed', () => {
  type Build = Parameters<typeof failed>[0];
  const counting =
    (step: (state: { n: number }, check: () => void) => void): Build =>
    (input, check) =>
      input.scan('step', {
        partitionBy: 'key',
        init: () => ({ n: 0 }),
        step(state, { n }) {
          step(state, () => check(n));
          return [state, state.n];
        },
      });
  const emitting =
    (isFirst: boolean): Build =>
    (input, check) =>
      input.process('step', {
        partitionBy: 'key',
        init: () => 0,
        onRecord({ n }, context) {
          const before = context.state;
          if (isFirst) context.emit(n);
          check(n);
          context.state = before + 1;
        },
      });
  const yielding: Build = (input, check) =>
    input.flatMap('step', function* ({ n }) {
      yield n;
      check(n);
    });

  test.each<[string, boolean, Build]>([
    ['a scan that threw first', false, counting((state, check) => [check(), state.n++])],
    ['a scan that changed its state first', true, counting((state, check) => [state.n++, check()])],
    ['a process that only read its state', false, emitting(false)],
    ['a process that emitted', true, emitting(true)],
    ['a flatMap that yielded', true, yielding],
  ])('%s: %s', async (_, needsFlag, build) => {
    const simulation = await failed(build, ofKey('a', 1, 13));
    const { leftOut } = await replayIn(simulation);
    expect(leftOut).toEqual(needsFlag ? [expect.stringContaining('step "step" would repeat')] : []);
    expect((await replayIn(simulation, { allowRepeats: true })).sent).toBe(needsFlag ? 1 : 0);
  });
});

test('letters whose input a rewind has read again are not replayed, unless that rewind is undone', async () => {
  let isFixed = false;
  const check = (n: number) => {
    if (n > 10 && !isFixed) throw new Error('too much');
  };
  const simulation = simulate(pipelineWith((input) => summed(input.map('check', checked(check)))));
  const saveAfter = async (n: number) => {
    send(simulation, ...ofKey('a', n));
    await simulation.drain();
    const storage = blobStorage(new FakeBucket(), '');
    await simulation.operate((ports) => takeSavepoint(ports, 'test', storage));
    return Savepoint.open(storage);
  };
  const restore = async (savepoint: Savepoint) => {
    await simulation.operate((ports) => restoreSavepoint(simulation.topology, ports, savepoint));
    await simulation.run(120_000);
  };
  const [first, second] = [await saveAfter(100), await saveAfter(20)];
  isFixed = true;
  await restore(first);
  expect((await replayIn(simulation)).sent).toBe(1);
  expect(sumsOf(simulation)).toEqual([20, 120]);

  await restore(second);
  expect((await replayIn(simulation, { from: 0 })).sent).toBe(2);
  expect(sumsOf(simulation)).toEqual([20, 120, 100, 120]);
});

test('a restore that undoes a replay says from which letter to replay again', async () => {
  const simulation = await failed((input, check) => summed(input.map('check', checked(check))), ofKey('a', 13));
  const save = async () => {
    const storage = blobStorage(new FakeBucket(), '');
    await simulation.operate((ports) => takeSavepoint(ports, 'test', storage));
    return Savepoint.open(storage);
  };
  const notesOfRestoring = async (savepoint: Savepoint) => {
    const notes: string[] = [];
    const onNote = (note: string) => notes.push(note);
    await simulation.operate((ports) => restoreSavepoint(simulation.topology, ports, savepoint, { onNote }));
    return notes;
  };
  const beforeReplay = await save();
  expect(await notesOfRestoring(beforeReplay)).toEqual([]);
  await replayIn(simulation);
  expect(await notesOfRestoring(await save())).toEqual([]);
  expect(await notesOfRestoring(beforeReplay)).toEqual([expect.stringContaining('with --from 0 ')]);
  await replayIn(simulation, { from: 0 });
  expect(sumsOf(simulation)).toEqual([13, 13]);
});

test('dead letters and their inputs are removed after their retention, and no sooner', async () => {
  const build: Parameters<typeof failed>[0] = (input, check) => input.map('check', checked(check));
  const simulation = await failed(build, ofKey('old', 13), { dead_letter_retention: '1h' });
  const { blobs } = simulation.world.aws;
  const keys = () => deadLetters(simulation).map(({ record }) => record.key);
  await simulation.run(59 * 60_000);
  send(simulation, ...ofKey('new', 666));
  await simulation.run(30_000);
  expect(keys()).toEqual(['old', 'new']);
  await simulation.run(7 * 60_000);
  expect(keys()).toEqual(['new']);
  expect([...blobs.names(DEAD_LETTERS), ...blobs.names('replay/inputs/')]).toEqual([
    'dead-letters/0000000000000001.jsonl',
    'replay/inputs/0000000000000001.jsonl',
  ]);
  expect((await replayIn(simulation, { dryRun: true })).sent).toBe(1);
});

test('no record of a source is taken for a request, whatever it looks like', async () => {
  const simulation = await failed((input) => input, []);
  const signal = { kind: 'reenter', step: 'out', slot: 0, time: 0, origin: null, value: '1' };
  const records = [signal, { kind: 'signal', source: 0, signal }, { kind: 'erase', erasures: [] }];
  for (const record of records) simulation.put('in', JSON.stringify(record), 'user-requests');
  await simulation.drain();
  expect(output(simulation)).toEqual(records);
});
