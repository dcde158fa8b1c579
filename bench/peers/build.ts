import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir } from '../harness/cache.js';

/** A cache directory that `build` filled from `sources`. It is built again only when they change. */
export function built(name: string, sources: readonly string[], build: (dir: string) => void): string {
  const hash = createHash('sha256');
  for (const source of sources) hash.update(readFileSync(source));
  const dir = cacheDir('peers', name);
  const stamp = `built-${hash.digest('hex').slice(0, 16)}`;
  if (existsSync(join(dir, stamp))) return dir;

  console.error(`Building ${dir}.`);
  for (const entry of readdirSync(dir)) rmSync(join(dir, entry), { recursive: true });
  build(dir);
  writeFileSync(join(dir, stamp), '');
  return dir;
}
