import { createHash } from 'node:crypto';
import { UsageError } from '../base/errors.js';
import type { Plan, SinkPlan, SourcePlan } from '../planner/plan.js';

/**
 * One deployed copy of a pipeline. With the plan, it names every resource. Most names are derived rather than
 * listed, so that a function's environment does not grow with the plan.
 */
export interface Deployment {
  /** Starts every derived name. The pipeline's name, unless two copies share an account. */
  name: string;
  /** Holds the heads and the sequencer. */
  table: string;
  /** Holds state, large frames and dead letters. */
  bucket: string;
  /** Holds the output of S3 sinks that name no bucket; `bucket` when left out. */
  outputBucket?: string;
  /** By source or sink name: a stream, bucket, table or function to use in place of what the plan says. */
  bindings?: Record<string, string>;
}

/**
 * What a function does. `stage` is a place in `Topology.stages`, and `source` a place in `Plan.sources`.
 * The guard answers CloudFormation, and stops the deployment of a plan that `upgrade` has not prepared.
 */
export type FunctionRole =
  { kind: 'stage'; stage: number } | { kind: 'tick' } | { kind: 'http'; source: number } | { kind: 'guard' };

/** The partition key of the deployment's table, a string. It has no sort key. */
export const TABLE_KEY = 'id';

/** The partition key of a table made for a sink: the record's key fields as a JSON array, since their types are unknown. */
export const SINK_KEY = '_key';

/** Holds the handlers' options as JSON. Only the emulator sets it. */
export const EMULATION_VARIABLE = 'SHARDLINE_EMULATION';

const MAX_NAME_LENGTH = 128;
const MAX_FUNCTION_NAME_LENGTH = 64;
const MAX_ENVIRONMENT_BYTES = 4096;

/** A hash keeps apart the names that had to be changed. */
function fitName(wanted: string, forbidden: RegExp, maxLength: number): string {
  const valid = wanted.replace(forbidden, '_');
  if (valid === wanted && valid.length <= maxLength) return valid;
  return `${valid.slice(0, maxLength - 9)}-${createHash('sha256').update(wanted).digest('hex').slice(0, 8)}`;
}

/** Joins the parts into a valid name for a stream or a table. */
export function resourceName(...parts: string[]): string {
  return fitName(parts.join('-'), /[^\w.-]/g, MAX_NAME_LENGTH);
}

/** The split function's name. Commands find a deployment by reading this function's environment. */
export function entryFunctionName(deploymentName: string): string {
  return fitName(`shardline-${deploymentName}`, /[^\w-]/g, MAX_FUNCTION_NAME_LENGTH);
}

function bindingOf({ bindings = {} }: Deployment, step: string): string | undefined {
  return Object.hasOwn(bindings, step) ? bindings[step] : undefined;
}

/** A name, or the ARN of an existing stream. */
export function sourceStream(deployment: Deployment, source: SourcePlan): string {
  return bindingOf(deployment, source.name) ?? source.stream ?? resourceName(deployment.name, source.name);
}

/** The stream that feeds a stage after the split. Each plan has its own, so no stream is ever resharded. */
export function stageStream(deployment: Deployment, plan: Plan, stage: { name: string }): string {
  return resourceName(deployment.name, plan.id.slice(0, 8), stage.name);
}

/** The stream, bucket, table or function that a sink writes to, by name or ARN. */
export function sinkTarget(deployment: Deployment, sink: SinkPlan): string {
  const bound = bindingOf(deployment, sink.name);
  if (bound !== undefined) return bound;
  const derived = resourceName(deployment.name, sink.name);
  switch (sink.type) {
    case 'kinesis':
      return sink.stream ?? derived;
    case 's3':
      return sink.bucket ?? deployment.outputBucket ?? deployment.bucket;
    case 'dynamodb':
      return sink.table ?? derived;
    case 'lambda':
      return sink.function ?? derived;
  }
}

/** Whether a DynamoDB sink's table is made with the deployment, and so is keyed by `SINK_KEY`. */
export function ownsTable(deployment: Deployment, sink: SinkPlan & { type: 'dynamodb' }): boolean {
  return sink.table === null && bindingOf(deployment, sink.name) === undefined;
}

export function sinkNamed(plan: Plan, name: string): SinkPlan {
  return plan.sinks.find((sink) => sink.name === name) as SinkPlan;
}

/** The name in a stream's ARN; a plain name is returned as it is. */
export function streamNameOf(nameOrArn: string): string {
  return nameOrArn.replace(/^arn:[^/]*\//, '');
}

/** A function's whole environment, with the config's `env`. The deployment's strings may be CDK tokens. */
export function environmentOf(deployment: Deployment, plan: Plan, duty: FunctionRole): Record<string, string> {
  const environment = {
    ...plan.env,
    NODE_OPTIONS: ['--enable-source-maps', plan.env.NODE_OPTIONS ?? []].flat().join(' '),
    SHARDLINE_DEPLOYMENT: JSON.stringify(deployment),
    SHARDLINE_DUTY: JSON.stringify(duty),
    SHARDLINE_PLAN_ID: plan.id,
  };
  const bytes = Buffer.byteLength(JSON.stringify(environment));
  if (bytes > MAX_ENVIRONMENT_BYTES) {
    throw new UsageError(
      `a function's environment would take ${bytes} bytes, and Lambda allows ${MAX_ENVIRONMENT_BYTES}. ` +
        'Move the long values under "env" into a module that the pipeline imports.',
    );
  }
  return environment;
}

/** The reverse of `environmentOf`. */
export function readEnvironment(env: Record<string, string | undefined>): {
  deployment: Deployment;
  duty: FunctionRole;
  planId: string;
} {
  const { SHARDLINE_DEPLOYMENT: deployment, SHARDLINE_DUTY: duty, SHARDLINE_PLAN_ID: planId } = env;
  if (!deployment || !duty || !planId) {
    throw new UsageError('the function has no SHARDLINE_* variables. Deploy it with the ShardlinePipeline construct.');
  }
  return { deployment: JSON.parse(deployment), duty: JSON.parse(duty), planId };
}
