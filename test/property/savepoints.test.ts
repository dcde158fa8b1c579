import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type RunOptions, run } from 'shardline/local';
import { expect, test } from 'vitest';
import { type Case, configOf, pipelineOf } from './case.js';
import { type Files, holds, seeds, textOf } from './compare.js';
import { drawCase } from './draw.js';

const POLICIES = ['dead_letter', 'skip'];
const THIRDS = [0, 1, 2];

/** Each stream's lines in three files. A table's are all in the first, because one run reads them before any stream's. */
function thirdsOf({ lines, nodes }: Case, { dir }: Files): Record<string, string>[] {
  return THIRDS.map((third) => {
    const paths = Object.entries(lines).flatMap(([source, all]) => {
      const isTable = nodes.some(({ name, kind }) => name === source && kind === 'table');
      if (isTable && third > 0) return [];
      const cut = (at: number) => Math.ceil((all.length * at) / 3);
      const path = join(dir, `${source}-${third}.jsonl`);
      writeFileSync(path, textOf(isTable ? all : all.slice(cut(third), cut(third + 1))));
      return [[source, path]];
    });
    return Object.fromEntries(paths);
  });
}

/** The text of each sink, and of the dead letters, over runs that follow each other. */
async function outputOf(testCase: Case, runs: RunOptions[]): Promise<Record<string, string>> {
  const texts: Record<string, string> = {};
  for (const options of runs) {
    const result = await run(pipelineOf(testCase), { config: configOf(testCase), ...options }).wait();
    expect(result.error).toBeUndefined();
    for (const [name, text] of Object.entries({ ...result.outputs, dead: result.deadLetters }))
      texts[name] = (texts[name] ?? '') + text;
  }
  return texts;
}

/** Three runs, each from the savepoint of the one before. 0 lanes is the sequential run. */
function inThirds(testCase: Case, files: Files, lanesOf: (third: number) => number): RunOptions[] {
  const savepoint = join(files.dir, 'savepoint');
  return thirdsOf(testCase, files).map((inputs, third) => ({
    inputs,
    ...(lanesOf(third) === 0 ? { sequential: true } : { parallelism: lanesOf(third), batchSize: testCase.batchSize }),
    ...(third > 0 && { fromSavepoint: savepoint }),
    ...(third < 2 && { savepoint }),
  }));
}

const variedLanes = (seed: number) => (third: number) => (seed + 2 * third) % 5;

test.each(seeds(20))('seed %i gives through two savepoints what one sequential run over all the files gives', (seed) =>
  holds(drawCase(seed, { maxSources: 1, policies: POLICIES }), async (testCase, files) => {
    const thirds = thirdsOf(testCase, files);
    const inputs = Object.fromEntries(
      Object.keys(thirds[0]).map((name) => [name, thirds.flatMap((it) => it[name] ?? [])]),
    );
    const expected = await outputOf(testCase, [{ inputs, sequential: true }]);
    expect(await outputOf(testCase, inThirds(testCase, files, variedLanes(seed)))).toEqual(expected);
  }),
);

test.each(seeds(10))('seed %i, with several sources, gives the same through savepoints in any lanes', (seed) =>
  holds(drawCase(seed, { policies: POLICIES }), async (testCase, files) => {
    const expected = await outputOf(
      testCase,
      inThirds(testCase, files, () => 0),
    );
    expect(await outputOf(testCase, inThirds(testCase, files, variedLanes(seed)))).toEqual(expected);
  }),
);
