import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { messageOf, UsageError } from '../../base/errors.js';
import { OWN_MANIFEST } from './own-package.js';

type Table = Record<string, string>;

export interface Manifest {
  scripts?: Table;
  dependencies?: Table;
  devDependencies?: Table;
  [key: string]: unknown;
}

export const SCRIPTS = {
  test: 'tsc && tsx --test pipeline.test.ts',
  start: 'shardline run pipeline.ts --input orders.jsonl',
  emulate: 'shardline emulate pipeline.ts --input orders.jsonl',
};
const TOOLS = ['@types/node', 'aws-cdk', 'aws-cdk-lib', 'constructs', 'tsx', 'typescript'];

/** The project's package.json, or a new one. */
export function readManifest(path: string): Manifest {
  if (!existsSync(path)) {
    const words = basename(dirname(resolve(path)))
      .toLowerCase()
      .match(/[a-z0-9]+/g);
    return { name: words?.join('-') ?? 'takings', private: true, type: 'module', engines: OWN_MANIFEST.engines };
  }
  try {
    return { ...JSON.parse(readFileSync(path, 'utf8').replace(/^\ufeff/, '')) };
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${messageOf(error)}. Correct it, or name an empty folder.`);
  }
}

export const dependsOn = (manifest: Manifest, name: string) =>
  name in { ...manifest.dependencies, ...manifest.devDependencies };

/** Adds what the project needs and keeps all that is there, except the `test` script that `npm init` writes. */
export function completed(manifest: Manifest, shardline: string): Manifest {
  const scripts = Object.entries(manifest.scripts ?? {}).filter(([, script]) => !script.includes('no test specified'));
  const tools = TOOLS.filter((name) => !dependsOn(manifest, name)).map((name) => [
    name,
    OWN_MANIFEST.devDependencies[name],
  ]);
  return {
    ...manifest,
    scripts: { ...SCRIPTS, ...Object.fromEntries(scripts) },
    dependencies: dependsOn(manifest, 'shardline') ? manifest.dependencies : { ...manifest.dependencies, shardline },
    devDependencies: { ...manifest.devDependencies, ...Object.fromEntries(tools) },
  };
}
