import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from 'shardline/local';
import { figuresOf } from '../pipeline/harness.js';
import { type Case, configOf, describeCase, moduleText, pipelineOf } from './case.js';
import { shrink } from './shrink.js';

export interface Files {
  dir: string;
  pipeline: string;
  /** By source name. */
  inputs: Record<string, string>;
}

export const textOf = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

/** Writes the case as a project, with its config beside the pipeline, for as long as `use` takes. */
export async function withFiles<R>(testCase: Case, use: (files: Files) => Promise<R>): Promise<R> {
  const dir = mkdtempSync(join(tmpdir(), 'shardline-case-'));
  const write = (name: string, text: string) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  };
  try {
    write('random.yaml', JSON.stringify(configOf(testCase)));
    const inputs = Object.entries(testCase.lines).map(([source, lines]) => [
      source,
      write(`${source}.jsonl`, textOf(lines)),
    ]);
    return await use({ dir, pipeline: write('random.js', moduleText(testCase)), inputs: Object.fromEntries(inputs) });
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** `lanes` runs the plan on the calling thread. */
export async function runCase(testCase: Case, files: Files, how: 'sequential' | 'lanes' | 'threads') {
  const options = how === 'sequential' ? { sequential: true } : { batchSize: testCase.batchSize };
  const pipeline = how === 'threads' ? files.pipeline : pipelineOf(testCase);
  const result = await run(pipeline, { inputs: files.inputs, config: configOf(testCase), ...options }).wait();
  const { state, outputs, deadLetters, error } = result;
  // The place of a throw depends on whether the text came from a file.
  return { state, outputs, deadLetters, counts: figuresOf(result), failure: error?.message.replace(/ \(.*:\d+\)/, '') };
}

/** Runs `check`, which asserts. If it fails, so does this, with the seed and the smallest case that still fails. */
export async function holds(testCase: Case, check: (testCase: Case, files: Files) => Promise<void>): Promise<void> {
  const failureOf = (candidate: Case) =>
    withFiles(candidate, (files) => check(candidate, files)).catch((error: Error) => error);
  const first = await failureOf(testCase);
  if (!first) return;
  const deadline = Date.now() + 20_000;
  const smallest = await shrink(
    testCase,
    async (candidate) => Date.now() < deadline && (await failureOf(candidate))?.name === first.name,
  );
  const failure = (await failureOf(smallest)) ?? first;
  failure.message = `${describeCase(smallest)}\n${failure.message}`;
  throw failure;
}

/** `SEEDS=5000 FIRST_SEED=301 npx vitest run test/property` looks further; `SEEDS=1` replays one. */
export function seeds(count: number): number[] {
  return Array.from({ length: Number(process.env.SEEDS ?? count) }, (_, n) => Number(process.env.FIRST_SEED ?? 1) + n);
}
