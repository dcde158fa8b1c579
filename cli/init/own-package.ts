import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RunError } from '../../base/errors.js';
import { npm } from './npm.js';

export const OWN_ROOT = fileURLToPath(new URL('../../..', import.meta.url));

export const OWN_MANIFEST: {
  version: string;
  files: string[];
  engines: Record<string, string>;
  devDependencies: Record<string, string>;
} = JSON.parse(readFileSync(join(OWN_ROOT, 'package.json'), 'utf8'));

export const OWN_TARBALL = `shardline-${OWN_MANIFEST.version}.tgz`;

/**
 * Packs the running copy of Shardline. The name on the npm registry is someone else's, and a path to this copy
 * would not outlive an npx cache or reach a colleague's machine.
 */
export function packOwnPackage(): Buffer {
  const stage = mkdtempSync(join(tmpdir(), 'shardline-'));
  try {
    for (const name of [...OWN_MANIFEST.files, 'README.md', 'LICENSE']) {
      if (existsSync(join(OWN_ROOT, name))) cpSync(join(OWN_ROOT, name), join(stage, name), { recursive: true });
    }
    // npm runs `prepare` even under --ignore-scripts, and an installed copy has no sources to build.
    writeFileSync(join(stage, 'package.json'), JSON.stringify({ ...OWN_MANIFEST, scripts: undefined }, null, 2));
    const failure = npm(['pack', '--no-dry-run', '--pack-destination=.'], stage, { quiet: true });
    if (failure) throw new RunError(`Cannot copy Shardline into the project: ${failure}.`);
    return readFileSync(join(stage, OWN_TARBALL));
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}
