export type { Counts, StepCounts } from '../pipeline/counts.js';
export { RunError, UsageError } from '../pipeline/errors.js';
export { type Run, type RunInput, type RunOptions, type RunResult, type RunState, run } from './run/run.js';
