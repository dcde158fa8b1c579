import { Duration } from 'aws-cdk-lib';
import { EventSourceMapping, type IFunction, StartingPosition } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { LAMBDA_MAX_BATCH } from '../../planner/batching.js';
import type { Segment } from '../../planner/plan.js';

/** Feeds a function from a stream or a stream consumer, with the only settings under which nothing is lost. */
export function mapStream(scope: Construct, id: string, eventSourceArn: string, target: IFunction, segment: Segment) {
  return new EventSourceMapping(scope, id, {
    target,
    eventSourceArn,
    batchSize: segment.batchSize ?? LAMBDA_MAX_BATCH,
    maxBatchingWindow: Duration.seconds(segment.batchTimeMs / 1000),
    // LATEST misses what arrives while the mapping is being made.
    startingPosition: StartingPosition.TRIM_HORIZON,
    // Above 1, a shard's batches would overlap. No retry count or record age is set: any finite one discards records.
    parallelizationFactor: 1,
    bisectBatchOnError: false,
  });
}
