import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, extname, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { BuildFailure, Loader, Plugin } from 'esbuild';
import { messageOf, UsageError } from '../../base/errors.js';
import { type IsOwnCode, ownCodeTest } from './own-code.js';

/** The module that `import 'shardline'` means, wherever the pipeline's file is. */
const OWN_ENTRY = fileURLToPath(new URL('../index.js', import.meta.url));

const requireShim = (base: string) =>
  `import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(${base});`;

/** Lets the CommonJS modules in an ESM bundle call `require`. */
export const REQUIRE_SHIM = requireShim('import.meta.url');

/**
 * For local runs. The pipeline imports the same copy of `shardline` as the engine, and `import.meta.url`, `__dirname`
 * and the like keep pointing at each source file instead of at the bundle.
 */
const inPlacePlugin: Plugin = {
  name: 'in-place',
  setup(build) {
    build.onResolve({ filter: /^shardline$/ }, ({ kind }) => ({
      path: kind === 'require-call' ? OWN_ENTRY : pathToFileURL(OWN_ENTRY).href,
      external: true,
    }));
    build.onResolve({ filter: /\.node$/ }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path),
      external: true,
    }));
    build.onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      if (!/import\.meta|__dirname|__filename/.test(source)) return undefined;
      const [filename, folder, url] = [path, dirname(path), pathToFileURL(path).href].map((it) => JSON.stringify(it));
      const { code } = await build.esbuild.transform(source, {
        loader: extname(path).slice(-2) as Loader,
        sourcefile: path,
        sourcemap: 'inline',
        define: {
          __filename: filename,
          __dirname: folder,
          'import.meta.filename': filename,
          'import.meta.dirname': folder,
          'import.meta.url': url,
        },
      });
      return { contents: code, loader: 'js' };
    });
  },
};

/** One line for each of esbuild's errors, with its file, line and column. */
export function describeBuildFailure(failure: unknown): string {
  const lines = (failure as Partial<BuildFailure>).errors?.map(({ location, text }) =>
    location ? `${location.file}:${location.line}:${location.column + 1}: ${text}` : text,
  );
  return lines?.join('\n') || messageOf(failure);
}

let scratch: string | undefined;

function scratchFolder(): string {
  if (scratch) return scratch;
  const folder = mkdtempSync(join(tmpdir(), 'shardline-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  scratch = folder;
  return folder;
}

export interface Compiled {
  /** The compiled module, which other threads can import. */
  modulePath: string;
  /** The source files that went into it. */
  inputs: string[];
  isOwnCode: IsOwnCode;
}

/** Bundles a pipeline into a module that every thread can import. */
export async function compilePipeline(file: string): Promise<Compiled> {
  if (!existsSync(file)) throw new UsageError(`${file}: no such pipeline file.`);
  if (statSync(file).isDirectory()) throw new UsageError(`${file} is a folder. Name the pipeline's .ts or .js file.`);
  // Requiring skips the scan for named exports that importing CommonJS costs.
  const { build } = createRequire(import.meta.url)('esbuild') as typeof import('esbuild');
  const { outputFiles, metafile } = await build({
    entryPoints: [resolve(file)],
    outfile: join(scratchFolder(), 'pipeline.mjs'),
    bundle: true,
    write: false,
    metafile: true,
    format: 'esm',
    platform: 'node',
    target: `node${process.versions.node}`,
    sourcemap: 'inline',
    sourcesContent: false,
    banner: { js: requireShim(JSON.stringify(resolve(file))) },
    plugins: [inPlacePlugin],
    logLevel: 'silent',
  }).catch((failure) => {
    throw new UsageError(describeBuildFailure(failure));
  });
  const { contents } = outputFiles[0];
  // Named by content, because Node never imports one path twice.
  const modulePath = join(scratchFolder(), `${createHash('sha256').update(contents).digest('hex').slice(0, 16)}.mjs`);
  writeFileSync(modulePath, contents);
  const inputs = Object.keys(metafile.inputs);
  return {
    modulePath,
    inputs: inputs.map((input) => resolve(input)),
    isOwnCode: ownCodeTest(modulePath, file, inputs),
  };
}
