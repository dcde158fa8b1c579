import { RunError } from '../../pipeline/errors.js';
import type { Trouble } from './fleet.js';

const MAX_THROWS = 6;
/** The functions need about ten crashes to single out one record, and a batch may hold several such. */
const MAX_CRASHES = 100;
/** Bounds the memory of what has been said. */
const MAX_TOLD = 100;

export interface TroublePolicy {
  /** Lambda retries for ever. A run over files, and a pipeline's own error with no reload to come, must end instead. */
  givesUpOn: 'anything' | 'pipeline errors' | 'nothing';
  warn(message: string): void;
  fail(error: Error): void;
}

/** Returns a function that tells of each kind of trouble once, and ends the run when trying again is of no use. */
export function troubleHandler({ givesUpOn, warn, fail }: TroublePolicy): (trouble: Trouble) => void {
  const told = new Set<string>();
  return ({ where, outcome, inARow }) => {
    const threw = outcome.kind === 'threw';
    const isPipelineError = threw && ['RunError', 'UsageError', 'PipelineError'].includes(outcome.name);
    const advice = outcome.kind === 'timedOut' ? ' (see --timeout)' : '';
    const text = `${where}${threw ? ' failed:' : ''} ${outcome.message.replace(/\.$/, '')}${advice}.`;
    const mayGiveUp = givesUpOn === 'anything' || (givesUpOn === 'pipeline errors' && isPipelineError);
    if (mayGiveUp && inARow >= (threw ? MAX_THROWS : MAX_CRASHES)) {
      return fail(new RunError(isPipelineError ? outcome.message : text));
    }
    // One failed call is the weather, and an error that will end the run is told then.
    if ((threw && inARow === 1) || (mayGiveUp && isPipelineError) || told.has(text)) return;
    if (told.size === MAX_TOLD) told.clear();
    told.add(text);
    warn(`${text} Trying again.`);
  };
}
