import { listed } from '../base/words.js';
import { isOutput, isStateful, isTable } from '../pipeline/step.js';
import { batchingOf } from './batching.js';
import type { Context } from './context.js';
import { carries, commonKey } from './keys.js';
import { wideSink } from './merge.js';
import { type Draft, parallelismOf } from './placement.js';
import type { Segment } from './plan.js';

type Route = Pick<Segment, 'routing' | 'partitionBy'> & { reason?: string };

/** Settles each draft's routing, width, ordering and batching. What a target cannot honour goes in `notes`. */
export function segmentsOf(context: Context, drafts: readonly Draft[], notes: Set<string>): Segment[] {
  const routes = new Map<Draft, Route>();
  return drafts.map((draft) => {
    const route = routeOf(context, draft, routes);
    routes.set(draft, route);
    const { routing, partitionBy } = route;
    const parallel = !draft.confined && routing !== 'single';
    const unused = draft.role === 'merge' && !parallel ? wideSink(context) : undefined;
    if (unused) notes.add(`${context.settings(unused).parallelism?.at}: on threads the merge has one lane.`);
    const [ordering, whyOrdered] = orderingOf(context, draft, routing);
    return {
      name: nameOf(draft, drafts),
      role: draft.role,
      steps: draft.steps.map((step) => step.name),
      parallel,
      parallelism: parallel ? lanesOf(context, draft) : 1,
      partitionBy,
      routing,
      ordering,
      ...batchingOf(context, draft, notes),
      reasons: [...draft.reasons, route.reason, whyOrdered].filter((reason) => reason !== undefined),
    };
  });
}

/** Stages are addressed by name, so a worker that starts with a step named like another stage takes a suffix. */
function nameOf(draft: Draft, drafts: readonly Draft[]): string {
  if (draft.role === 'merge') return 'merge';
  const first = draft.steps[0].name;
  const taken = ['split', 'merge', 'tick', ...drafts.map((other) => other !== draft && other.steps[0].name)];
  let name = first;
  while (taken.includes(name)) name += '-step';
  return name;
}

function lanesOf(context: Context, draft: Draft): number {
  const wide = draft.role === 'merge' ? wideSink(context) : undefined;
  const own = parallelismOf(context, wide ? [wide] : draft.steps)?.lanes;
  if (draft.role !== 'split') return own ?? context.lanes;
  // A file has no shards: every thread decodes a part of it.
  return context.options.target === 'threads' ? context.lanes : (own ?? 1);
}

function routeOf(context: Context, draft: Draft, earlier: Map<Draft, Route>): Route {
  if (draft.role === 'split') return { routing: 'shards', partitionBy: [] };
  if (draft.confined) return { routing: 'single', partitionBy: [] };
  if (draft.role === 'merge') {
    const reason = 'Lanes take turns to write objects, so one may appear shortly before the one that precedes it.';
    return { routing: 'turns', partitionBy: [], reason };
  }
  const key = commonKey(draft.steps);
  if (key) return { routing: 'hash', partitionBy: key, reason: `Records are routed by a hash of ${listed(key)}.` };
  const owesKeyOrder = draft.steps.some((step) => isOutput(step) && context.upstream(step).some(isStateful));
  if (owesKeyOrder) return routeKeepingKeyOrder(context, draft, earlier);
  return { routing: 'round-robin', partitionBy: [], reason: 'Lanes take whole epochs in turn.' };
}

/** With no merge after them, lanes that took epochs in turn would write one key's records out of order. */
function routeKeepingKeyOrder(context: Context, draft: Draft, earlier: Map<Draft, Route>): Route {
  const entries = draft.steps
    .flatMap((step) => step.inputs)
    .filter((input) => !draft.steps.includes(input.step) && !isTable(input.step));
  const keys = entries.map((input) => {
    const [{ steps }, route] = [...earlier].find(([feeder]) => feeder.steps.includes(input.step)) as [Draft, Route];
    return route.partitionBy.filter((field) => carries(steps, input, field));
  });
  const key = keys[0].filter((field) => keys.every((other) => other.includes(field)));
  if (key.length > 0) {
    const reason = `Records are routed by a hash of ${listed(key)}, which keeps each key's output in order.`;
    return { routing: 'hash', partitionBy: key, reason };
  }
  const why = "no key is known to reach it, and only one lane then keeps each key's output in order";
  for (const step of draft.steps) context.refuseWidening(step, { why, fix: 'Set ordering: total' });
  return { routing: 'single', partitionBy: [], reason: `The segment has one lane because ${why}.` };
}

/** The cheapest way to put the lanes' output back in order, and why it is enough. */
function orderingOf(context: Context, draft: Draft, routing: Segment['routing']): [Segment['ordering'], string?] {
  const { steps } = draft;
  if (routing === 'single' || routing === 'turns') return ['none'];
  if (steps.every((step) => context.next(step).every((next) => steps.includes(next)))) {
    return ['none', 'Nothing follows, so its lanes are not merged.'];
  }
  if (routing !== 'hash') return ['round-robin', 'Each epoch stays whole in one lane, so epoch numbers restore order.'];

  const many = steps.find((step) => context.traits(step).selectivity === 'any');
  const forked = steps.find((step) =>
    context.graph.edgesFrom(step).some((edge) => context.graph.edgesFrom(step, edge.port).length > 1),
  );
  if (many || forked) {
    const cause = many ? `"${many.name}" can emit any number of records` : `"${forked?.name}" is broadcast`;
    return ['relaxed-seqno+pulses', `${cause}, so order is restored from full positions and pulses.`];
  }
  const fewer = steps.find((step) => context.traits(step).selectivity === 'at-most-one');
  if (fewer) return ['seqno+pulses', `"${fewer.name}" can drop a record, so pulses tell a gap from a delay.`];
  return ['seqno', 'Each record gives exactly one, so its sequence number restores order.'];
}
