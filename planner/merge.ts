import { isOutput, type Step } from '../pipeline/step.js';
import { colocationError, type Group } from './colocation.js';
import type { Context } from './context.js';
import { functionsOf, whyOneLane } from './traits.js';

/** The steps that run in the merge, each with the reason. None under `ordering: none`. */
export function mergeSteps(context: Context, groups: Map<Step, Group>): Map<Step, string> {
  const merged = new Map<Step, string>();
  if (context.config.ordering === 'none') return merged;
  const { steps } = context.graph;

  const wide = wideSink(context);
  const isWide = hasWideMerge(context);
  const keepNarrow = (step: Step) => {
    const why = `"${step.name}" runs in the merge too, and a merge with several lanes runs only S3 sinks`;
    if (wide) context.refuseWidening(wide, { why, fix: 'Set ordering: none' });
  };

  for (const step of steps.filter(isOutput)) {
    if (!isS3Sink(context, step)) {
      const fix = step.kind === 'sink' ? 'Set ordering: none, give it type: s3' : 'Set ordering: none';
      context.refuseWidening(step, { why: 'under ordering: total one lane writes every output, in order', fix });
      keepNarrow(step);
    }
    const confined = context.confinement(step);
    const also = confined ? ` It needs one lane anyway: ${confined.why}.` : '';
    merged.set(step, `"${step.name}" gets its records in the order of the sequential run.${also}`);
  }

  // The merge is last, so whatever follows a step that is colocated with an output must run there too.
  const pulled = new Set(steps.filter(isOutput));
  for (const step of pulled) {
    const group = groups.get(step) as Group;
    if (group.some((mate) => mate.kind === 'source')) {
      throw colocationError(context, group, 'a source runs in the split, but outputs run in the merge.');
    }
    for (const other of [...group, ...context.next(step)]) pulled.add(other);
    if (merged.has(step)) continue;
    context.refuseWidening(step, { why: 'colocate puts it in the merge, which has one lane', fix: 'Remove the tag' });
    keepNarrow(step);
    merged.set(step, `"${step.name}" runs here because colocate ties it, or a step before it, to an output.`);
  }

  for (const step of steps.toReversed()) {
    // Lanes of a wide merge need each sender's line counts, so nothing in the merge may add or drop a record. Only a
    // union with one reader is safe there.
    if (isWide && (step.kind !== 'union' || context.next(step).length !== 1)) continue;
    const reason = merged.has(step) || groups.get(step)?.length !== 1 ? undefined : whyFused(context, step, merged);
    if (reason) merged.set(step, reason);
  }
  return merged;
}

const isS3Sink = (context: Context, step: Step) => context.settings(step).sink?.type === 's3';
const lanesOf = (context: Context, step: Step) => context.settings(step).parallelism?.lanes ?? 1;

/** The S3 sink to which the config gives the most lanes, if that is more than one. The merge has as many. */
export function wideSink(context: Context): Step | undefined {
  return context.graph.sinks
    .filter((sink) => isS3Sink(context, sink) && lanesOf(context, sink) > 1)
    .sort((a, b) => lanesOf(context, b) - lanesOf(context, a))[0];
}

/** On threads the merge is the main thread, whatever the config says. */
export const hasWideMerge = (context: Context): boolean =>
  context.options.target === 'lambda' && wideSink(context) !== undefined;

/** A step that gains nothing from lanes of its own saves a hop by running in the merge. */
function whyFused(context: Context, step: Step, merged: Map<Step, string>): string | undefined {
  const isLast = context.next(step).every((next) => merged.has(next) && !context.settings(next).startsSegment);
  if (!isLast || step.kind === 'source' || mustCommitBeforeCall(context, step)) return undefined;
  if (step.kind === 'union' && !context.settings(step).parallelism) {
    return `"${step.name}" only interleaves records, which the merge does anyway.`;
  }
  const confined = context.confinement(step);
  return confined && whyOneLane(step, confined);
}

/**
 * Lambda retries a failed invocation from its start. User code in the same invocation as a `forEach` that it feeds
 * could then give the repeated call another record under the same number.
 */
export function mustCommitBeforeCall(context: Context, step: Step): boolean {
  const { config, graph, options } = context;
  if (options.target !== 'lambda' || config.delivery !== 'at_least_once' || config.ordering === 'none') return false;
  if (step.kind === 'forEach' || functionsOf(step).length === 0) return false;
  return [...graph.downstream(step)].some((later) => later.kind === 'forEach');
}
