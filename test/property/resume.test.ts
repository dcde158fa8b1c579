import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { configOf, pipelineOf } from './case.js';
import { holds, runCase, seeds, textOf } from './compare.js';
import { drawCase } from './draw.js';

test.each(seeds(15))('seed %i gives the sequential bytes when stopped twice and resumed in other lanes', (seed) =>
  holds(drawCase(seed, { maxSources: 1, policies: ['dead_letter', 'skip'] }), async (testCase, files) => {
    const expected = await runCase(testCase, files, 'sequential');
    const [[source, lines]] = Object.entries(testCase.lines);
    const pathOf = (name: string) => join(files.dir, `${name}.out.jsonl`);
    const outputs = Object.fromEntries(Object.keys(expected.outputs).map((sink) => [sink, pathOf(sink)]));
    const options = { inputs: files.inputs, outputs, deadLetters: pathOf('dead'), stateDir: join(files.dir, 'state') };

    // The file grows by a third before each run, and all but the last follow it.
    for (const third of [1, 2, 3]) {
      const written = lines.slice(0, Math.ceil((lines.length * third) / 3));
      const follow = third < 3;
      writeFileSync(files.inputs[source], textOf(written));
      const parallelism = 1 + ((seed + 2 * third) % 5);
      const running = run(pipelineOf(testCase), { ...options, config: configOf(testCase), parallelism, follow });
      if (follow) {
        const records = written.filter((line) => line.trim() !== '').length;
        await until(() => running.state !== 'running' || running.counts()[source]?.in >= records);
        running.cancel();
      }
      expect((await running.wait()).error).toBeUndefined();
    }
    for (const [name, text] of Object.entries({ ...expected.outputs, dead: expected.deadLetters })) {
      expect(readFileSync(pathOf(name), 'utf8'), name).toBe(text);
    }
  }),
);
