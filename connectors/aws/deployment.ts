import { createHash } from 'node:crypto';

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

const MAX_NAME_LENGTH = 128;

/** Makes a name valid. One that had to be changed ends in a hash, so that two names never become one. */
export function fitName(wanted: string, forbidden: RegExp, maxLength: number): string {
  const valid = wanted.replace(forbidden, '_');
  if (valid === wanted && valid.length <= maxLength) return valid;
  return `${valid.slice(0, maxLength - 9)}-${createHash('sha256').update(wanted).digest('hex').slice(0, 8)}`;
}

/** Joins the parts into a valid name for a stream or a table. */
export function resourceName(...parts: string[]): string {
  return fitName(parts.join('-'), /[^\w.-]/g, MAX_NAME_LENGTH);
}

export function bindingOf({ bindings = {} }: Deployment, step: string): string | undefined {
  return Object.hasOwn(bindings, step) ? bindings[step] : undefined;
}
