import type { SourcePlan } from '../../planner/plan.js';
import { bindingOf, type Deployment, resourceName } from '../aws/deployment.js';

/** A name, or the ARN of an existing stream. */
export function sourceStream(deployment: Deployment, source: SourcePlan): string {
  return bindingOf(deployment, source.name) ?? source.stream ?? resourceName(deployment.name, source.name);
}

/** The name in a stream's ARN; a plain name is returned as it is. */
export function streamNameOf(nameOrArn: string): string {
  return nameOrArn.replace(/^arn:[^/]*\//, '');
}

/** Only an ARN reaches another account's stream, and only a name is understood by every emulator. */
export function streamAddress(stream: string): { StreamARN: string } | { StreamName: string } {
  return stream.startsWith('arn:') ? { StreamARN: stream } : { StreamName: stream };
}
