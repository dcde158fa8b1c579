import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { UsageError } from '../../base/errors.js';
import { describeBuildFailure } from '../../pipeline/module/compile.js';
import { ZONES_FILE, zonesUsed } from '../../pipeline/zones.js';
import type { Plan } from '../../planner/plan.js';
import { LAMBDA_MODULE, runtimeCode } from './runtime.js';

/** The Lambda handler setting for every function; its environment tells it which one it is. */
export const HANDLER = 'index.handler';

const RUNTIME = './runtime.mjs';

export interface AssetOptions {
  /** The pipeline module. */
  entry: string;
  plan: Plan;
  outDir: string;
  /** Where stack traces should say that the sources are. Left out of a deployed asset, which holds no local path. */
  sourceRoot?: string;
}

/**
 * Writes the Lambda asset. The same sources and plan give the same bytes, wherever they lie. This thread must have loaded
 * the pipeline, which is how the time zones that it needs are known.
 */
export async function writeAsset({ entry, plan, outDir, sourceRoot }: AssetOptions): Promise<void> {
  const [runtime, pipeline] = await Promise.all([runtimeCode(), buildPipeline(resolve(entry), sourceRoot)]);
  const index = [
    `import { createHandler } from '${RUNTIME}';`,
    `const plan = JSON.parse(${JSON.stringify(JSON.stringify(plan))});`,
    "export const handler = await createHandler(plan, new URL('./pipeline.mjs', import.meta.url));",
  ];
  const zones = zonesUsed();
  await mkdir(outDir, { recursive: true });
  await Promise.all([
    writeFile(join(outDir, 'index.mjs'), `${index.join('\n')}\n`),
    writeFile(join(outDir, RUNTIME), runtime),
    zones && writeFile(join(outDir, ZONES_FILE), JSON.stringify(zones)),
    ...pipeline.map(({ path, contents }) => writeFile(join(outDir, basename(path)), contents)),
  ]);
}

const packageFromRuntime: Plugin = {
  name: 'shardline',
  setup: (build) => build.onResolve({ filter: /^shardline$/ }, () => ({ path: RUNTIME, external: true })),
};

/**
 * The user's code is bundled apart and never minified. V8 quotes variable names in its error messages, those go
 * into dead letters, and dead letters must be the same however the pipeline is run.
 */
async function buildPipeline(entry: string, sourceRoot: string | undefined) {
  const { outputFiles } = await build({
    ...LAMBDA_MODULE,
    entryPoints: [entry],
    absWorkingDir: dirname(entry),
    outfile: 'pipeline.mjs',
    sourcemap: 'linked',
    sourcesContent: false,
    sourceRoot,
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
    plugins: [packageFromRuntime],
  }).catch((failure) => {
    throw new UsageError(describeBuildFailure(failure));
  });
  return outputFiles;
}
