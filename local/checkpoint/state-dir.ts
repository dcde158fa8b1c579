import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { cannot } from '../../connectors/file/system-error.js';
import { lockFolder } from './lock.js';

/** By command, the file that shows a state directory to be its own. */
export const STATE_FILES = { run: 'checkpoint', emulate: 'emulator' };

/**
 * Makes and locks a state directory, and returns what releases it. The two commands store state differently, so each
 * would find the other's directory empty and start again from nothing. That is refused.
 */
export async function claimStateDir(folder: string, command: keyof typeof STATE_FILES): Promise<() => void> {
  const other = command === 'run' ? 'emulate' : 'run';
  if (existsSync(join(folder, STATE_FILES[other])) && !existsSync(join(folder, STATE_FILES[command]))) {
    throw new UsageError(
      `The state directory ${folder} holds the state of "shardline ${other}", which "shardline ${command}" cannot ` +
        `read. To go on from that state, use "shardline ${other}". To use "shardline ${command}", give it a new ` +
        '--state-dir and all of the input again.',
    );
  }
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new UsageError(cannot('write', folder, error));
  }
  return lockFolder(folder);
}
