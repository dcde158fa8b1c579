export { RunError, UsageError } from '../base/errors.js';
export type { Counts, StepCounts } from '../pipeline/counts.js';
export { type Run, type RunInput, type RunOptions, type RunResult, type RunState, run } from './run/run.js';
