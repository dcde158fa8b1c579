import { availableParallelism } from 'node:os';
import { Pool } from '../local/run/pool.js';

/** Any run on threads needs this many. The rest wait until the flags have been read. */
const STARTED_AHEAD = 2;

let printed: NodeJS.WritableStream | undefined;

/** The threads of `run`. */
export const pool = new Pool((bytes) => (printed ?? process.stderr).write(bytes));

/** Where what they print goes from now on. */
export function printTo(stream: NodeJS.WritableStream): void {
  printed = stream;
}

/** A thread takes as long to start as the command takes to load, so the two overlap. */
export function startAhead(): void {
  if (availableParallelism() > 1 && !process.argv.includes('--sequential')) pool.resize(STARTED_AHEAD);
}
