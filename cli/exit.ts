import { type Activity, exitMessage } from '../pipeline/activity.js';
import { paint, printable, say } from './report/terminal.js';

let isExpected = false;
let activity: Activity | undefined;

/** The only way in which a command ends its process. */
export function exitWith(status: number): never {
  isExpected = true;
  process.exit(status);
}

/** Any other exit comes from the user's code and cuts the command short, so it is a failure whatever its status. */
export function guardExit(): void {
  process.on('exit', (status) => {
    if (isExpected) return;
    say(`${paint('red', 'error:')} ${printable(exitMessage(status, activity))}`);
    process.exitCode = 1;
  });
}

/** Lets the guard name the step that exits. */
export function blameExitOn(steps: Activity): void {
  activity = steps;
}
