import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, build, version } from 'esbuild';
import { debug } from '../../base/debug.js';
import { messageOf } from '../../base/errors.js';
import { REQUIRE_SHIM } from '../../pipeline/module/compile.js';

const THIS_FILE = fileURLToPath(import.meta.url);
const BUILD_ROOT = resolve(THIS_FILE, '../../..');
const CACHE_FILE = join(BUILD_ROOT, '../.cache/lambda-runtime.json');

/** The oldest Node that the emulator may load the asset in is the target. */
export const LAMBDA_MODULE = {
  bundle: true,
  write: false,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  banner: { js: REQUIRE_SHIM },
  logLevel: 'silent',
} as const satisfies BuildOptions;

interface Cached {
  inputs: string[];
  stamp: string;
  code: string;
}

/**
 * The part of the asset that is the same for every pipeline: the package's entry, the handlers and the AWS SDK.
 * Bundling it takes about a second, so it is kept until one of the files that went into it changes.
 */
export async function runtimeCode(): Promise<string> {
  const cached = await readCache();
  if (cached) return cached.code;
  const { outputFiles, metafile } = await build({
    ...LAMBDA_MODULE,
    stdin: {
      contents: "export * from './pipeline/index.js'; export { createHandler } from './functions/lambda.js';",
      resolveDir: BUILD_ROOT,
    },
    absWorkingDir: BUILD_ROOT,
    // Only the SDK's ES modules can be shaken down to the calls that are made.
    mainFields: ['module', 'main'],
    conditions: ['module'],
    minify: true,
    lineLimit: 200,
    metafile: true,
  });
  const files = Object.keys(metafile.inputs).filter((input) => input !== '<stdin>');
  const inputs = [THIS_FILE, ...files.map((input) => resolve(BUILD_ROOT, input))];
  const code = outputFiles[0].text;
  await writeCache({ inputs, stamp: stampOf(inputs), code });
  return code;
}

function stampOf(inputs: string[]): string {
  const stats = inputs.map((input) => statSync(input)).map(({ size, ctimeMs }) => `${size}@${ctimeMs}`);
  return [version, THIS_FILE, ...stats].join();
}

async function readCache(): Promise<Cached | undefined> {
  try {
    const cached: Cached = JSON.parse(await readFile(CACHE_FILE, 'utf8'));
    return cached.stamp === stampOf(cached.inputs) ? cached : undefined;
  } catch {
    return undefined;
  }
}

/** The package may be installed read-only, which only costs time. */
async function writeCache(cached: Cached): Promise<void> {
  const partial = `${CACHE_FILE}.${randomUUID()}`;
  try {
    await mkdir(dirname(CACHE_FILE), { recursive: true });
    await writeFile(partial, JSON.stringify(cached));
    await rename(partial, CACHE_FILE);
  } catch (error) {
    debug(`the Lambda runtime was not cached: ${messageOf(error)}`);
  }
}
