import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shardline } from '../support/cli.js';
import { holds, runCase, seeds } from './compare.js';
import { drawCase } from './draw.js';

test.each(seeds(6))('seed %i gives the sequential bytes and counts on worker threads', (seed) =>
  holds(drawCase(seed), async (testCase, files) => {
    expect(await runCase(testCase, files, 'threads')).toEqual(await runCase(testCase, files, 'sequential'));
  }),
);

test.each(seeds(3))('seed %i gives the sequential bytes in the emulator', (seed) =>
  holds({ ...drawCase(seed, { maxParallelism: 3 }), batchSize: 20 }, async (testCase, files) => {
    const { state, outputs, deadLetters } = await runCase(testCase, files, 'sequential');
    const pathOf = (name: string) => join(files.dir, `${name}.out.jsonl`);
    const read = (name: string) => (existsSync(pathOf(name)) ? readFileSync(pathOf(name), 'utf8') : '');
    const { code, stderr } = await shardline([
      ...['emulate', files.pipeline, '--batch-size', String(testCase.batchSize), '--dead-letters', pathOf('dead')],
      ...Object.entries(files.inputs).flatMap(([source, path]) => ['--input', `${source}=${path}`]),
      ...Object.keys(outputs).flatMap((sink) => ['--output', `${sink}=${pathOf(sink)}`]),
    ]);
    expect(code, stderr).toBe(state === 'failed' ? 1 : deadLetters ? 3 : 0);
    expect(Object.fromEntries(Object.keys(outputs).map((sink) => [sink, read(sink)]))).toEqual(outputs);
    expect(read('dead')).toBe(deadLetters);
  }),
);
