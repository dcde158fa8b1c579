import { run } from 'shardline/local';
import { expect } from 'vitest';
import { parseJsonl } from '../support/cli.js';

/** Runs an example on worker threads, and insists on the bytes of its sequential run. */
export async function runExample(name: string, records: Record<string, unknown[]>) {
  const file = `examples/${name}/${name}.ts`;
  const inputs = Object.fromEntries(Object.entries(records).map(([source, list]) => [source, { records: list }]));
  const { state, outputs, deadLetters } = await run(file, { inputs, parallelism: 2, batchSize: 500 }).wait();
  expect({ state, deadLetters }).toEqual({ state: 'done', deadLetters: '' });
  expect(outputs).toEqual((await run(file, { inputs, sequential: true }).wait()).outputs);
  return Object.fromEntries(Object.entries(outputs).map(([sink, text]) => [sink, parseJsonl(text)]));
}
