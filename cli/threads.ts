import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { Pool } from '../local/run/pool.js';
import type { Activity } from '../pipeline/activity.js';

/** Any run on threads needs this many. The rest wait until the flags have been read. */
const STARTED_AHEAD = 2;
const HEARTBEAT_MS = 250;

/** The threads of `run`. */
export const pool = new Pool();

/** A thread takes as long to start as the command takes to load, so the two overlap. */
export function startAhead(): void {
  const isOneThread = /(^| )(--sequential|--parallelism[ =]1)( |$)/.test(process.argv.join(' '));
  if (availableParallelism() > 1 && !isOneThread) pool.resize(STARTED_AHEAD);
}

/** A step that spins on this thread keeps it from running timers and hearing signals, so another does both. */
export function startWatchdog(activity: Activity): void {
  const heartbeat = new Int32Array(new SharedArrayBuffer(4));
  setInterval(() => Atomics.add(heartbeat, 0, 1), HEARTBEAT_MS).unref();
  const options = { workerData: { activity, heartbeat }, execArgv: ['--expose-internals'] };
  new Worker(new URL('./watchdog.js', import.meta.url), options)
    // The run is right without it, for instance where no more threads are allowed.
    .on('error', () => {})
    .unref();
}
