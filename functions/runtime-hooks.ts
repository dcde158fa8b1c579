import { channel } from 'node:diagnostics_channel';
import { type Activity, awaitedSteps, exitMessage, unsettledMessage } from '../pipeline/activity.js';
import type { FunctionTelemetry } from './aws/telemetry.js';

/** Where a function publishes its `Activity`, for the emulator to watch. */
export const ACTIVITY_CHANNEL = 'shardline.activity';

/**
 * Logs why the user's code ends the function's process. When no record is to blame, `clearSuspects` keeps the crash
 * from being counted against the one that is being processed.
 */
export function hookRuntime(
  activity: Activity,
  telemetry: FunctionTelemetry,
  clearSuspects: () => Promise<void>,
): void {
  channel(ACTIVITY_CHANNEL).publish(activity);
  let isExplained = false;

  // Lambda's runtime has listeners that report such an error and end the process. They are delayed until the suspects
  // are cleared, because the error may come from any earlier record and not from the one under way.
  for (const event of ['uncaughtException', 'unhandledRejection']) {
    const emitter: NodeJS.EventEmitter = process;
    const listeners = emitter.listeners(event);
    if (listeners.length === 0) continue;
    emitter.removeAllListeners(event).on(event, async (error: unknown, ...rest: unknown[]) => {
      isExplained = true;
      telemetry.stray(error);
      await clearSuspects();
      for (const listener of listeners) listener(error, ...rest);
      // The emulator's listener lets the process live if the pipeline has a listener of its own.
      isExplained = false;
    });
  }

  process.on('exit', (status) => {
    if (!isExplained) telemetry.exiting('exit', exitMessage(status, activity));
  });

  // When the event loop runs empty, Lambda's runtime may report the invocation as a success, which would lose its batch.
  process.prependListener('beforeExit', () => {
    const steps = awaitedSteps(activity);
    if (steps.length === 0) return;
    isExplained = true;
    telemetry.exiting('unsettled', unsettledMessage(steps));
    process.exit(1);
  });
}
