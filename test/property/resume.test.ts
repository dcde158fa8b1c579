import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'shardline/local';
import { expect, test } from 'vitest';
import { until } from '../support/cli.js';
import { type Case, configOf, pipelineOf } from './case.js';
import { type Files, holds, runCase, seeds, textOf } from './compare.js';
import { drawCase } from './draw.js';
import { STEPS } from './draw-step.js';
import { edited } from './edit.js';

const OPTIONS = { maxSources: 1, policies: ['dead_letter', 'skip'] };

/** `versionOf` gives the code of the sequential run, at 0, and of the three runs that share a state directory. */
async function resumesAlike(testCase: Case, files: Files, versionOf: (run: number) => Case): Promise<void> {
  const expected = await runCase(versionOf(0), files, 'sequential');
  const [[source, lines]] = Object.entries(testCase.lines);
  const pathOf = (name: string) => join(files.dir, `${name}.out.jsonl`);
  const outputs = Object.fromEntries(Object.keys(expected.outputs).map((sink) => [sink, pathOf(sink)]));
  const options = { inputs: files.inputs, outputs, deadLetters: pathOf('dead'), stateDir: join(files.dir, 'state') };

  // The file grows by a third before each run, and all but the last follow it.
  for (const third of [1, 2, 3]) {
    const written = lines.slice(0, Math.ceil((lines.length * third) / 3));
    const follow = third < 3;
    writeFileSync(files.inputs[source], textOf(written));
    const parallelism = 1 + ((testCase.seed + 2 * third) % 5);
    const version = versionOf(third);
    const running = run(pipelineOf(version), { ...options, config: configOf(version), parallelism, follow });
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
}

test.each(seeds(15))('seed %i gives the sequential bytes when stopped twice and resumed in other lanes', (seed) =>
  holds(drawCase(seed, OPTIONS), (testCase, files) => resumesAlike(testCase, files, () => testCase)),
);

test.each(seeds(20))('seed %i gives the sequential bytes when its code changes at each resume', (seed) => {
  const without = Object.keys(STEPS).filter((kind) => !['aggregate', 'join', 'union'].includes(kind));
  return holds(drawCase(seed, { ...OPTIONS, without, maxSteps: 4 }), (testCase, files) =>
    resumesAlike(testCase, files, (version) => edited(testCase, version)),
  );
});
