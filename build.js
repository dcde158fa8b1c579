import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { buildSync } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
const tsc = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], {
  stdio: 'inherit',
});
if (tsc.status !== 0) process.exit(1);
cpSync('local/ui/page', 'dist/local/ui/page', { recursive: true });
chmodSync('dist/cli/main.js', 0o755);

// Node takes a millisecond to load a module and a local run needs about two hundred, so its two entries are bundled
// in place. Left outside is what must exist once in a process: the error classes, the loader and the public API.
const RUN = 'dist/local/run';
buildSync({
  entryPoints: [`${RUN}/job.js`, `${RUN}/worker.js`],
  outdir: RUN,
  allowOverwrite: true,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  external: ['./dist/pipeline/errors.js', './dist/pipeline/index.js', './dist/pipeline/module/*'],
});
