import { writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { workerData } from 'node:worker_threads';
import { StallPolicy, watchForStalls } from '../local/run/stalls.js';
import type { Activity } from '../pipeline/activity.js';

/** Several of the main thread's heartbeats. */
const BLOCKED_MS = 1000;
/** How long the main thread is given to exit by itself. It cannot while it is inside native code. */
const EXIT_MS = 2000;
/**
 * Two signals make the main thread exit at once. Standard error is closed last, because Node would print that it
 * waits for a debugger.
 */
const EXIT = `process.on('exit', () => process.getBuiltinModule('fs').closeSync(2));
  process.emit('SIGTERM');
  process.emit('SIGTERM');`;

const { activity, heartbeat } = workerData as { activity: Activity; heartbeat: Int32Array };
let isEnding = false;
/** Whether the main thread's timers have stopped. While they run, it looks after itself. */
let isBlocked = false;
let lastBeat = 0;
setInterval(() => {
  const beat = Atomics.load(heartbeat, 0);
  isBlocked = beat === lastBeat;
  lastBeat = beat;
}, BLOCKED_MS);

/** This thread's own `process.stderr` goes through the main thread. */
const say = (line: string) => writeSync(2, `${line}\n`);

/** The inspector can interrupt a thread that spins, so the process still cleans up and gives its usual status. */
async function endProcess(): Promise<void> {
  isEnding = true;
  setTimeout(() => process.kill(process.pid, 'SIGKILL'), EXIT_MS);
  const session = new (await import('node:inspector')).Session();
  session.connectToMainThread();
  session.post('Runtime.evaluate', { expression: EXIT });
}

const policy = new StallPolicy(
  (message) => say(`note: ${message}`),
  (error) => {
    say(`error: ${error.message}`);
    void endProcess();
  },
);
watchForStalls(activity, (stall) => {
  if (isBlocked && !isEnding) policy.see(stall);
});

// Node has no public way for a worker to hear a signal. This is the function that it uses for the main thread.
process.on('newListener', createRequire(import.meta.url)('internal/process/signal').startListeningIfSignal);
let signals = 0;
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    policy.stop();
    if (++signals > 1 && isBlocked) void endProcess();
  });
}
