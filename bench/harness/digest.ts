import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { forEachBlock } from './cache.js';

/** What two outputs must share: every byte, or only their lines, in any order and any number of files. */
export type Match = 'bytes' | 'lines';

const LF = 10;

/** A digest of the files in `dir`, equal for outputs that match. No output at all proves nothing, so it throws. */
export function digestOf(dir: string, match: Match): string {
  const files = readdirSync(dir).map((name) => join(dir, name));
  const hash = match === 'bytes' ? createHash('sha256') : new LineSetHash();
  let bytes = 0;
  for (const file of files.sort()) {
    forEachBlock(file, (block) => {
      bytes += block.length;
      hash.update(block);
    });
  }
  if (bytes === 0) throw new Error(`There is no output to compare in ${dir}. Use a larger --scale.`);
  return `${bytes} bytes, ${hash.digest('hex')}`;
}

/** Adds up a hash of each line, so order does not matter and nothing has to be held or sorted. */
class LineSetHash {
  #line = 1;
  #total = 0;

  update(block: Uint8Array): void {
    let line = this.#line;
    let total = this.#total;
    for (let i = 0; i < block.length; i++) {
      const byte = block[i];
      line = Math.imul(line ^ byte, 0x9e3779b1);
      line ^= line >>> 15;
      if (byte !== LF) continue;
      total = (total + line) | 0;
      line = 1;
    }
    this.#line = line;
    this.#total = total;
  }

  digest(): string {
    return ((this.#total + this.#line) >>> 0).toString(16);
  }
}
