export type { PipelineMetricOptions, ShardlinePipelineProps } from './props.js';
export { ShardlinePipeline } from './shardline-pipeline.js';
