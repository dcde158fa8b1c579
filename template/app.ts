import { App, Stack } from 'aws-cdk-lib';
import { ShardlinePipeline } from 'shardline/cdk';

const stack = new Stack(new App(), 'Takings');

// Commands such as `shardline status` find a deployment by this name, which by default is the pipeline's.
new ShardlinePipeline(stack, 'Pipeline', { entry: 'pipeline.ts', deploymentName: 'takings' });
