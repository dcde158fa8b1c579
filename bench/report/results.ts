import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { cacheDir, ROOT } from '../harness/cache.js';
import type { Part, Settings } from '../harness/part.js';
import { table } from './format.js';

const VERSION = 1;

/** Every sample of one part's last run, and where it was taken. */
export interface PartResult<Row = unknown> extends Settings {
  machine: string;
  commit: string;
  date: string;
  rows: Record<string, Row>;
}

export type Results = Record<string, PartResult>;

export const resultsFile = () => join(cacheDir(), 'results.json');

export function readResults(file: string): Results {
  if (!existsSync(file)) return {};
  const { version, parts } = JSON.parse(readFileSync(file, 'utf8'));
  if (version !== VERSION) throw new Error(`${file} has version ${version}, not ${VERSION}. Delete it and run again.`);
  return parts;
}

export function writeResults(file: string, parts: Results): void {
  writeFileSync(file, `${JSON.stringify({ version: VERSION, parts })}\n`);
}

export function resultOf(rows: Record<string, unknown>, settings: Settings): PartResult {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const git = spawnSync('git', ['describe', '--always', '--dirty'], { cwd: ROOT, encoding: 'utf8' });
  return {
    machine: `${hardware}, ${type()}, Node ${process.versions.node}`,
    commit: git.stdout?.trim() || 'unknown',
    date: new Date().toISOString().slice(0, 10),
    ...settings,
    rows,
  };
}

export function tableOf(part: Part, { rows }: PartResult): string {
  const lines = Object.entries(rows).flatMap(([name, row]) => part.lines(name, row));
  return table(part.header, lines);
}
