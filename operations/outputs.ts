import { UsageError } from '../base/errors.js';
import { sinkTarget } from '../functions/deployment.js';
import { DEAD_LETTERS } from '../functions/protocol/dead-letters.js';
import type { Plan, SinkPlan } from '../planner/plan.js';
import { type ReadSettings, readLines } from './client/reader.js';
import type { Gap } from './client/reorder.js';
import type { Found } from './find.js';

/** Letters for what a sink's destination refused are kept here, under that sink's own numbers. */
const REFUSED_BY_SINKS = 'sinks/';

export function readOutput({ clients, deployment }: Found, sink: SinkPlan, settings: ReadSettings) {
  const target = sinkTarget(deployment, sink);
  if (sink.type === 'kinesis') return readLines(clients, { stream: target, ...settings });
  if (sink.type === 's3') {
    return readLines(clients, { bucket: target.replace(/^arn:.*:/, ''), prefix: sink.prefix, ...settings });
  }
  throw new UsageError(
    `sink "${sink.name}" goes to ${sink.type === 'lambda' ? 'the function' : 'the table'} ${target}, ` +
      'which keeps no ordered log. Only kinesis and s3 sinks can be tailed.',
  );
}

export function readDeadLetters({ clients, deployment }: Found, plan: Plan, settings: ReadSettings) {
  const { from, onGap } = settings;
  return readLines(clients, {
    bucket: deployment.bucket,
    prefix: DEAD_LETTERS,
    ...settings,
    from: typeof from === 'number' && plan.ordering === 'total' ? { '': from } : from,
    onGap: (gap: Gap) => gap.lane?.startsWith(REFUSED_BY_SINKS) || onGap?.(gap),
  });
}
