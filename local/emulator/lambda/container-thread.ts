import { randomUUID } from 'node:crypto';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { LOG_LINE_START } from '../../../functions/aws/telemetry.js';
import { messageOf, type RunError } from '../../../pipeline/errors.js';
import type { FromContainer, ToContainer } from './container.js';

const port = parentPort as MessagePort;
const send = (message: FromContainer) => port.postMessage(message);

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

const loading: Promise<{ handler(event: unknown, context: object): Promise<unknown> }> = import(workerData).catch(
  (error) => {
    throw Object.assign(new Error(messageOf(error)), { name: 'LoadError' });
  },
);
// As on Lambda, a failure to load is reported to the first invocation.
loading.catch(() => {});

port.on('message', async ({ event, timeoutMs }: ToContainer) => {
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
