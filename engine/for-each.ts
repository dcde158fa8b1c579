import { messageOf } from '../base/errors.js';
import { callForEach } from '../pipeline/calls.js';
import type { Rules } from '../pipeline/rules.js';
import type { Step } from '../pipeline/step.js';
import type { EpochBuffer } from './epoch-buffer.js';
import { comparePositions, mergeByPosition, type Position, type Row } from './position.js';
import { CRASH, type StepRunner } from './step-runner.js';

interface Call extends Position {
  runner: StepRunner;
  row: Row;
}

/** Reserves the next number of a `forEach` step, and returns it. */
type ReserveNumber = (step: string) => number;

const isCut = (call: Call, { failure }: EpochBuffer) => failure !== undefined && comparePositions(call, failure) >= 0;

/**
 * An epoch's calls of all `forEach` steps, in the sequential run's order. They are made after every other step has run,
 * so that the calls that come after a failure can be left out.
 */
export function takeCalls(runners: readonly StepRunner[], buffer: EpochBuffer): Call[] {
  return mergeByPosition(
    runners.map((runner) => runner.take(buffer).map((row) => ({ index: row.index, path: row.path, runner, row }))),
  );
}

export async function callNow(
  calls: readonly Call[],
  buffer: EpochBuffer,
  rules: Rules,
  reserveNumbers: ReserveNumber,
): Promise<void> {
  for (const call of calls) {
    if (isCut(call, buffer)) return;
    const { runner, row } = call;
    const step = runner.step as Step<'forEach'>;
    const number = reserveNumbers(step.name);
    runner.outlet.counts.in++;
    const outcome = (await runner.admits(row))
      ? await callForEach(step, row.value, number, rules, runner.tracker)
      : { thrown: CRASH };
    if ('thrown' in outcome) runner.reject(row, outcome.thrown);
    else runner.outlet.counts.out++;
  }
}

/**
 * For `at_most_once`: numbers the calls now, and returns a function that makes them after the commit. By then it is too
 * late to write a dead letter, so a record whose call throws is only counted as skipped.
 */
export function callLater(
  calls: readonly Call[],
  buffer: EpochBuffer,
  rules: Rules,
  reserveNumbers: ReserveNumber,
): () => Promise<void> {
  const numbered = calls
    .filter((call) => !isCut(call, buffer))
    .map((call) => ({ ...call, number: reserveNumbers(call.runner.step.name) }));
  return async () => {
    for (const { runner, row, number } of numbered) {
      const { counts } = runner.outlet;
      const outcome = await callForEach(runner.step as Step<'forEach'>, row.value, number, rules, runner.tracker);
      counts.in++;
      counts['thrown' in outcome ? 'skipped' : 'out']++;
      if ('thrown' in outcome)
        counts.hint ??= `threw under at_most_once, so the record was given up: ${messageOf(outcome.thrown)}`;
    }
  };
}
