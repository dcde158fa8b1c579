import { setTimeout as sleep } from 'node:timers/promises';
import { Pipeline } from 'shardline';
import { run, UsageError } from 'shardline/local';
import { expect, test } from 'vitest';
import { parseJsonl, until } from '../../support/cli.js';

function counting() {
  const pipeline = new Pipeline('counting');
  pipeline
    .source('words')
    .scan('count', { partitionBy: 'word', init: () => 0, step: (n, { word }) => [n + 1, `${word}${n + 1}`] })
    .sink('counts');
  return pipeline;
}

test('a run gives its state, output, dead letters and counts', async () => {
  const running = run(counting(), {
    inputs: { words: { records: [{ word: 'a' }, 5, { word: 'b' }, { word: 'a' }] } },
    parallelism: 3,
  });
  expect(running.state).toBe('running');
  const { state, outputs, deadLetters, counts } = await running.wait();
  expect([state, running.state]).toEqual(['done', 'done']);
  expect(parseJsonl(outputs.counts)).toEqual(['a1', 'b1', 'a2']);
  expect(parseJsonl(deadLetters)).toMatchObject([{ code: 'key', origin: { file: 'words', line: 2 }, record: 5 }]);
  expect(counts.count).toEqual({ in: 4, out: 3, late: 0, dead: 1, skipped: 0, droppedTimers: 0 });
});

test('cancelling an endless run keeps what was read', async () => {
  async function* endless() {
    for (;;) yield await sleep(1, { word: 'a' });
  }
  const running = run(counting(), { inputs: { words: { records: endless() } }, parallelism: 2 });
  await until(() => running.counts().counts?.out >= 3);
  running.cancel();
  const { state, outputs, counts } = await running.wait();
  expect(state).toBe('cancelled');
  expect(parseJsonl(outputs.counts)).toEqual(Array.from({ length: counts.words.in }, (_, at) => `a${at + 1}`));
});

test.each([
  [{ inputs: { wrods: 'a.jsonl' } }, 'no source "wrods"'],
  [{ inputs: { words: [{ word: 'a' }] } }, '{ records: [...] }'],
  [{ inputs: {}, parallelism: 0 }, 'parallelism must be a whole number'],
])('bad options fail the run with their cause', async (options, message) => {
  const { state, error } = await run(counting(), options).wait();
  expect([state, error instanceof UsageError, error.message]).toEqual([
    'failed',
    true,
    expect.stringContaining(message),
  ]);
});

test('steps that share a changing variable run one record at a time', async () => {
  let balance = 0;
  const pipeline = new Pipeline('shared');
  pipeline
    .source('in')
    .map('add', (n) => (balance += n))
    .map('read', () => balance)
    .sink('out');
  const { outputs, warnings } = await run(pipeline, { inputs: { in: { records: [1, 2, 3] } }, parallelism: 2 }).wait();
  expect(parseJsonl(outputs.out)).toEqual([1, 3, 6]);
  expect(warnings).toEqual([expect.stringContaining('the run is sequential')]);
});
