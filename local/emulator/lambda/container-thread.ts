import { randomUUID } from 'node:crypto';
import { subscribe } from 'node:diagnostics_channel';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { messageOf, type RunError } from '../../../base/errors.js';
import { divertStdout } from '../../../connectors/file/stdout.js';
import { LOG_LINE_START } from '../../../functions/aws/telemetry.js';
import { ACTIVITY_CHANNEL } from '../../../functions/runtime-hooks.js';
import { type Activity, exitMessage } from '../../../pipeline/activity.js';
import { strayMessage } from '../../../pipeline/stray.js';
import type { FromContainer, ToContainer } from './container.js';

const port = parentPort as MessagePort;
const send = (message: FromContainer) => port.postMessage(message);

const { entry, stdoutIsForData } = workerData as { entry: string; stdoutIsForData: boolean };
// Only descriptor 1 needs this, since the streams are replaced next.
if (stdoutIsForData) divertStdout();

// A thread's own stdout is passed on lazily, so what was printed just before it is ended would be lost.
for (const stream of ['stdout', 'stderr'] as const) {
  process[stream].write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    const isOurs = typeof chunk === 'string' && chunk.startsWith(LOG_LINE_START);
    send(isOurs ? { kind: 'logged', line: chunk } : { kind: 'printed', stream, text: chunk });
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
}

subscribe(ACTIVITY_CHANNEL, (activity) => send({ kind: 'tracking', activity: activity as Activity }));

// Lambda's runtime, too, reports such an error and ends the process.
process.on('uncaughtException', (error) => {
  // A pipeline that listens for these has chosen to go on after them.
  if (process.listenerCount('uncaughtException') > 1) return;
  send({ kind: 'fatal', message: strayMessage(error) });
  process.exit(1);
});
process.on('beforeExit', () => port.ref());

const exitWhileLoading = (status: number) => send({ kind: 'fatal', message: exitMessage(status, undefined) });
process.on('exit', exitWhileLoading);

const loading: Promise<{ handler(event: unknown, context: object): Promise<unknown> }> = import(entry).catch(
  (error) => {
    throw Object.assign(new Error(messageOf(error)), { name: 'LoadError' });
  },
);
// As on Lambda, a failure to load is reported to the first invocation.
loading.catch(() => {}).then(() => process.off('exit', exitWhileLoading));

port.on('message', async (message: ToContainer) => {
  // Without the port, the event loop runs empty if nothing can settle the promise, and the function notices that.
  if (message === 'stalled') return port.unref();
  const { event, timeoutMs } = message;
  try {
    const { handler } = await loading;
    const deadlineMs = Date.now() + timeoutMs;
    send({ kind: 'started' });
    await handler(event, { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadlineMs - Date.now() });
    send({ kind: 'returned' });
  } catch (error) {
    const { name = 'Error', step } = Object(error) as Partial<RunError>;
    send({ kind: 'threw', name, message: messageOf(error), step });
  }
});
