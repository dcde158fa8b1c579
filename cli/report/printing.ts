import { Console } from 'node:console';
import { cannot } from '../../local/files/system-error.js';
import { RunError } from '../../pipeline/errors.js';

/** Where the pipeline's own printing goes from now on: to standard output, unless that is for data. */
export function directPrinting(stdoutIsForData: boolean): NodeJS.WritableStream {
  if (stdoutIsForData) return process.stderr;
  globalThis.console = new Console(process.stdout, process.stderr);
  return process.stdout.once('error', (error) => {
    throw new RunError(cannot('write', '-', error));
  });
}
