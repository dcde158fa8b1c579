import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import type { Plan } from '../../planner/plan.js';

/** The Lambda handler setting for every function; its environment tells it which one it is. */
export const HANDLER = 'index.handler';

export interface AssetOptions {
  /** The pipeline module. */
  entry: string;
  plan: Plan;
  outDir: string;
}

/** Writes the Lambda asset. The same sources and plan give the same bytes, wherever they lie. */
export function writeAssetSync({ entry, plan, outDir }: AssetOptions): void {
  mkdirSync(outDir, { recursive: true });
  buildSync({
    entryPoints: { pipeline: resolve(entry) },
    absWorkingDir: dirname(resolve(entry)),
    alias: { shardline: fileURLToPath(new URL('../../pipeline/index.js', import.meta.url)) },
    outdir: resolve(outDir),
    outExtension: { '.js': '.mjs' },
    bundle: true,
    platform: 'node',
    format: 'esm',
  });
  writeFileSync(join(outDir, 'plan.json'), JSON.stringify(plan));
}
