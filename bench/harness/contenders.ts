import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { cacheDir, ROOT } from './cache.js';
import type { Command } from './measure.js';
import type { Contender } from './race.js';

/** `pipeline` is a path under bench/, without its extension. */
export function pipelineFile(pipeline: string): string {
  return join(ROOT, 'bench', `${pipeline}.ts`);
}

/** The built command line, as a user's shell would start it. */
export function runCommand(pipeline: string, ...inputs: string[]): Command {
  const flags = inputs.flatMap((input) => ['--input', input]);
  return [process.execPath, join(ROOT, 'dist/cli/main.js'), 'run', pipelineFile(pipeline), ...flags];
}

export function shardline(pipeline: string, flags: (scratchDir: string) => string[] = () => []): Contender {
  return ({ inputs, outputDir, scratchDir }) => [
    ...runCommand(pipeline, ...inputs),
    ...['--output', join(outputDir, 'out.jsonl'), '--dead-letters', join(scratchDir, 'dead.jsonl')],
    ...flags(scratchDir),
  ];
}

/** For a pipeline with several sources, whose names are in the order of the inputs. */
export function withSources(contender: Contender, sources: readonly string[]): Contender {
  return (paths) => contender({ ...paths, inputs: paths.inputs.map((file, at) => `${sources[at]}=${file}`) });
}

export function sequential(pipeline: string): Contender {
  return shardline(pipeline, () => ['--sequential']);
}

/** A hand-written loop, compiled ahead so that plain Node runs it with no loader. */
export function loop(job: string): Contender {
  const outfile = join(cacheDir('loops'), `${job}.mjs`);
  const entryPoints = [join(ROOT, 'bench/loops', `${job}.ts`)];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm' });
  return ({ inputs, outputDir }) => [process.execPath, outfile, ...inputs, join(outputDir, 'out.jsonl')];
}
