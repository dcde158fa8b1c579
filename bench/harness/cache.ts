import { createHash } from 'node:crypto';
import { closeSync, createWriteStream, existsSync, mkdirSync, openSync, readSync, renameSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeLines } from '../../examples/print.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** When every generated stream starts. */
export const START_MS = Date.UTC(2025, 0, 1);

const BLOCK_BYTES = 1 << 20;
const FINGERPRINT_RECORDS = 200;

/** A directory for inputs, builds and results, made if it is missing. */
export function cacheDir(...path: string[]): string {
  const dir = resolve(process.env.SHARDLINE_BENCH_CACHE ?? join(ROOT, '.cache/bench'), ...path);
  mkdirSync(dir, { recursive: true });
  return dir;
}

/** The first `count` records of a seeded, endless generator. */
export interface Input {
  name: string;
  count: number;
  generate(): Iterable<unknown>;
}

export function* take<T>(records: Iterable<T>, count: number): Generator<T> {
  let taken = 0;
  for (const record of records) {
    if (taken++ === count) return;
    yield record;
  }
}

/** Where the input is kept. The name holds a hash of the first records, so an edited generator gets a new file. */
export function inputFile({ name, count, generate }: Input): string {
  const sample = JSON.stringify([...take(generate(), FINGERPRINT_RECORDS)]);
  const fingerprint = createHash('sha256').update(sample).digest('hex').slice(0, 8);
  return join(cacheDir('inputs'), `${name}-${count}-${fingerprint}.jsonl`);
}

export async function makeInput(input: Input): Promise<void> {
  const file = inputFile(input);
  if (existsSync(file)) return;
  const partial = `${file}.${process.pid}`;
  await writeLines(take(input.generate(), input.count), createWriteStream(partial));
  renameSync(partial, file);
}

/** Each block is valid only during its call. */
export function forEachBlock(file: string, use: (block: Uint8Array) => void): void {
  const fd = openSync(file, 'r');
  const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
  for (let size = readSync(fd, buffer); size > 0; size = readSync(fd, buffer)) use(buffer.subarray(0, size));
  closeSync(fd);
}
