import { exitWith } from './exit.js';
import { say } from './report/terminal.js';

/** The status of a run that a signal stopped before its input ended. */
export const INTERRUPTED = 130;

/** Asks for a clean stop at the first Ctrl-C or SIGTERM, and exits at the second. */
export function stopOnSignal(stop: () => void): void {
  let isStopping = false;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      if (isStopping) exitWith(INTERRUPTED);
      isStopping = true;
      if (process.stderr.isTTY) say('Finishing what has been read. Press Ctrl-C again to stop at once.');
      stop();
    });
  }
}
