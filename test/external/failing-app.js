// The stack of the root cdk.json, with a last resource that fails once the new functions have had time to run.
import { App, CustomResource, Duration, Stack } from 'aws-cdk-lib';
import { Code, Function as Lambda, Runtime } from 'aws-cdk-lib/aws-lambda';
import { ShardlinePipeline } from 'shardline/cdk';

const app = new App();
const stack = new Stack(app, 'shardline-sales');
const pipeline = new ShardlinePipeline(stack, 'Pipeline', {
  entry: app.node.getContext('pipeline'),
  config: app.node.getContext('config'),
  parallelism: Number(app.node.getContext('parallelism')),
  deploymentName: 'sales',
});
const handler = new Lambda(stack, 'Failing', {
  runtime: Runtime.NODEJS_24_X,
  handler: 'index.handler',
  timeout: Duration.minutes(1),
  code: Code.fromInline(`exports.handler = async (event) => {
    const Status = event.RequestType === 'Create' ? 'FAILED' : 'SUCCESS';
    if (Status === 'FAILED') await new Promise((resolve) => setTimeout(resolve, 8000));
    const body = JSON.stringify({ ...event, Status, Reason: 'as planned', PhysicalResourceId: 'failure' });
    await fetch(event.ResponseURL, { method: 'PUT', body });
  };`),
});
new CustomResource(stack, 'Failure', { serviceToken: handler.functionArn }).node.addDependency(pipeline);
