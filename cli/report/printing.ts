import { RunError } from '../../base/errors.js';
import { divertStdout } from '../../connectors/file/stdout.js';
import { cannot } from '../../connectors/file/system-error.js';

/**
 * Sends the pipeline's own printing to standard error while it loads, when nobody knows yet whether standard output
 * is for data. Returns what to call once that is known.
 */
export function holdStdout(): (isForData: boolean) => void {
  const release = divertStdout();
  return (isForData) => {
    if (isForData) return;
    release();
    process.stdout.once('error', (error) => {
      throw new RunError(cannot('write', '-', error));
    });
  };
}
