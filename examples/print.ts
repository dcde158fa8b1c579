import { realpathSync } from 'node:fs';
import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';

const WRITE_CHARS = 65_536;

/** Writes strings as they are and anything else as JSON, one to a line. */
export function writeLines(records: Iterable<unknown>, output: Writable): Promise<void> {
  function* blocks() {
    let block = '';
    for (const record of records) {
      block += `${typeof record === 'string' ? record : JSON.stringify(record)}\n`;
      if (block.length < WRITE_CHARS) continue;
      yield block;
      block = '';
    }
    yield block;
  }
  return pipeline(Readable.from(blocks()), output);
}

/** When the module at `url` is the script being run, prints what it generates for the command line's arguments. */
export function printIfMain(url: string, generate: (...args: string[]) => Iterable<unknown>): void {
  if (!process.argv[1] || realpathSync(process.argv[1]) !== fileURLToPath(url)) return;
  writeLines(generate(...process.argv.slice(2)), process.stdout).catch((error: NodeJS.ErrnoException) => {
    // A reader such as `head` may stop early.
    if (error.code !== 'EPIPE') throw error;
  });
}
