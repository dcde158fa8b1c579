import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { buildSync } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
const tsc = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], {
  stdio: 'inherit',
});
if (tsc.status !== 0) process.exit(1);
cpSync('local/ui/page', 'dist/local/ui/page', { recursive: true });
chmodSync('dist/cli/main.js', 0o755);

// Node takes a millisecond to load a module and a local run needs about two hundred, so its entries are bundled in
// place. Left outside is whatever must exist once in a process, or goes by its own path.
const ENTRIES = [
  'cli/commands/run.js',
  'cli/watchdog.js',
  'local/run/job.js',
  'local/run/worker.js',
  'pipeline/index.js',
];
const OUTSIDE = [
  ...ENTRIES,
  'cli/exit.js',
  'cli/threads.js',
  'connectors/file/stdout.js',
  'cli/report/terminal.js',
  'local/run/pool.js',
  'base/errors.js',
];
for (const entry of ENTRIES) {
  buildSync({
    entryPoints: [`dist/${entry}`],
    outdir: dirname(`dist/${entry}`),
    allowOverwrite: true,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    external: [...OUTSIDE.filter((path) => path !== entry), 'pipeline/module/*'].map((path) => `./dist/${path}`),
  });
}
