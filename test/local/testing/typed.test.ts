import { Pipeline } from 'shardline';
import { runTest, startTest } from 'shardline/testing';
import { expect, test } from 'vitest';

const pipeline = new Pipeline('typed');
const numbers = pipeline.source<number>('numbers');
const texts = numbers.map('text', (n) => `${n}`);
texts.sink('texts');

test('streams that type a test change none of its results, and serve a copy with a step swapped', async () => {
  const streams = { sources: { numbers }, sinks: { texts } };
  expect((await runTest(pipeline, { numbers: [1] }, streams)).outputs).toEqual({ texts: ['1'] });
  const swapped = pipeline.override({ match: 'text', replace: (input) => input.map('text', () => 'x') });
  expect((await runTest(swapped, { numbers: [1] }, streams)).outputs).toEqual({ texts: ['x'] });
});

test.each([
  [{ sinks: { texts: numbers } }, 'sinks.texts must be the stream of "text", not of "numbers".'],
  [{ sources: { numbers: texts } }, 'sources.numbers must be the stream of "numbers", not of "text".'],
  [{ sinks: { text: texts } }, 'The pipeline has no sink "text". It has "texts".'],
])('a stream under the wrong name is refused, because its type would be wrong (%#)', (options, message) => {
  expect(() => startTest(pipeline, options)).toThrow(message);
});
