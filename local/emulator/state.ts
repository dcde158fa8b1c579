import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, RunError, UsageError } from '../../base/errors.js';
import { packSections, readSections } from '../../base/sections.js';
import { cannot } from '../../connectors/file/system-error.js';
import { claimStateDir, STATE_FILES } from '../checkpoint/state-dir.js';
import type { FeedProgress } from './file-feed.js';
import type { OutputProgress } from './outputs.js';

const FORMAT = { name: "the emulator's state", letter: 'M', version: 1 };
const STATE_FILE = STATE_FILES.emulate;

/** What a resumed run must have in common with the one before. */
export interface Identity {
  pipeline: string;
  endpoint: string | null;
  /** Where a run over files writes; null for one that serves producers. */
  paths: Record<string, string> | null;
}

/** What the emulator itself must remember. The pipeline's state is in the table and the bucket. */
export interface EmulatorState {
  identity: Identity;
  /** The deployment's. */
  name: string;
  /** The code that ran last, which must finish its epochs before another plan can take over. */
  asset?: { folder: string; plan: string };
  /** By stream and shard. They may lag, since the functions know a repeated record. */
  checkpoints: Record<string, Record<string, string>>;
  /** The input files of the savepoint that it started from. Held records refer to them by number. */
  earlierFiles?: readonly string[];
  feed: FeedProgress;
  outputs: OutputProgress;
}

export interface StateFolder {
  directory: string;
  state: EmulatorState;
  /** Undefined for a temporary folder. */
  save?(): void;
  close(): void;
}

function firstState(identity: Identity): EmulatorState {
  // At an endpoint, a run over files must not meet the state of an earlier one, nor the user's own streams.
  const isShared = identity.endpoint !== null && identity.paths !== null;
  const name = isShared ? `${identity.pipeline}-${randomBytes(4).toString('hex')}` : identity.pipeline;
  return { identity, name, checkpoints: {}, feed: {}, outputs: { cursors: {}, written: {} } };
}

/** Locks and reads `directory`, or else makes a folder that goes when the process does. */
export async function openStateFolder(directory: string | undefined, identity: Identity): Promise<StateFolder> {
  if (directory === undefined) {
    const temporary = mkdtempSync(join(tmpdir(), 'shardline-emulate-'));
    process.once('exit', () => rmSync(temporary, { recursive: true, force: true, maxRetries: 3 }));
    return { directory: temporary, state: firstState(identity), close() {} };
  }
  const close = await claimStateDir(directory, 'emulate');
  const file = join(directory, STATE_FILE);
  const state = existsSync(file) ? readState(directory, identity) : firstState(identity);
  const save = () => {
    try {
      writeFileSync(`${file}.new`, packSections(FORMAT, state, [], true));
      renameSync(`${file}.new`, file);
    } catch (error) {
      throw new RunError(`${cannot('write', file, error)} The same command resumes from there.`);
    }
  };
  save();
  return { directory, state, save, close };
}

/** Locks and reads the directory of an emulator that has stopped. */
export async function openStoppedFolder(directory: string): Promise<StateFolder> {
  const close = await claimStateDir(directory, 'emulate');
  try {
    return { directory, state: stateIn(directory), close };
  } catch (error) {
    close();
    throw new UsageError(`Cannot read the state in ${directory}: ${messageOf(error)}`);
  }
}

const stateIn = (directory: string) =>
  readSections(FORMAT, readFileSync(join(directory, STATE_FILE)), true, (it: EmulatorState) => it);

function readState(directory: string, identity: Identity): EmulatorState {
  try {
    const state = stateIn(directory);
    const difference = differenceOf(state.identity, identity);
    if (difference) throw new Error(`it belongs to ${difference}.`);
    return state;
  } catch (error) {
    throw new UsageError(`Cannot resume from ${directory}: ${messageOf(error)} To start again, delete that directory.`);
  }
}

function differenceOf(was: Identity, now: Identity): string | undefined {
  if (was.pipeline !== now.pipeline) return `the pipeline "${was.pipeline}"`;
  if (was.endpoint !== now.endpoint)
    return `a run with ${was.endpoint ? `--endpoint ${was.endpoint}` : 'no --endpoint'}`;
  if (isDeepStrictEqual(was.paths, now.paths)) return undefined;
  return was.paths
    ? `a run with --input that wrote ${Object.values(was.paths).join(' and ')}`
    : 'a run without --input';
}
