export type { Counts, StepCounts } from '../../pipeline/counts.js';
export type { DeadLetter } from '../../pipeline/dead-letter.js';
export { runTest, startTest, type TestOptions, type TestResult, type TestRun } from './test-run.js';
