export { PipelineError, ShardlineError } from '../base/errors.js';
export type { Aggregator, Aggregators } from './aggregators.js';
export type { Duration } from './duration.js';
export type { JoinType } from './join-options.js';
export type { PatternStage } from './match-options.js';
export type { Context, SourceOptions } from './options.js';
export type { Override } from './pipeline.js';
export { Pipeline } from './pipeline.js';
export type { Stream, StreamWithLate } from './stream.js';
export type { Table, TableOptions } from './table.js';
export type { StepInfo, Visitor } from './traverse.js';
export {
  type CountWindow,
  calendar,
  countWindow,
  session,
  sliding,
  type TimeWindow,
  tumbling,
  type Window,
} from './windows.js';
