import { debug } from '../base/debug.js';
import { UsageError } from '../base/errors.js';
import { isPath } from '../base/keys.js';
import { quoted } from '../base/words.js';
import type { Graph } from '../pipeline/graph.js';
import { mapSteps } from '../pipeline/map-steps.js';
import { keyFieldsOf, type Step } from '../pipeline/step.js';
import { forwardsField } from './code/forwarding.js';
import { emitted, listedOrYielded, returned, secondOfPair } from './code/outputs.js';
import type { Config } from './config/config.js';
import { Context } from './context.js';
import type { Plan } from './plan.js';
import { planIn } from './planner.js';

/** Options that, taken together, would join several segments into one. */
export interface ForwardsHint {
  /** `forwards` is the whole option: the fields that the step `declared`, and then the new ones. */
  steps: { name: string; declared: readonly string[]; forwards: string[] }[];
  /** The steps that start a segment now, and would not. */
  joined: string[];
  /** The key of the one segment. */
  partitionBy: string[];
}

/** The fields to add to each step's `forwards`, by the step's name. */
type Additions = ReadonlyMap<string, string[]>;

/**
 * The `forwards` that the code bears out and that would give the plan fewer hops. It plans the pipeline again for each
 * step that could have one, so it is for views only. `parallelism` is the option that the plan was made with.
 */
export function forwardsHints(graph: Graph, config: Config, plan: Plan, parallelism?: number): ForwardsHint[] {
  const evident = graph.steps.map((step) => [step.name, evidentFields(graph, step)] as const);
  let additions: Additions = new Map(evident.filter(([, fields]) => fields.length > 0));
  if (plan.collapsed || additions.size === 0) return [];

  const all = planWith(graph, config, plan, parallelism, additions);
  if (!all || all.hops.length >= plan.hops.length) return [];
  let best = all;
  for (const name of [...additions.keys()]) {
    const fewer = new Map([...additions].filter(([other]) => other !== name));
    const tried = planWith(graph, config, plan, parallelism, fewer);
    if (tried && tried.hops.length <= best.hops.length) [additions, best] = [fewer, tried];
  }

  return best.segments.flatMap(({ steps: names, partitionBy }) => {
    const steps = names.flatMap((name) => {
      const added = additions.get(name)?.filter((field) => partitionBy.includes(field)) ?? [];
      const declared = (graph.step(name) as Step<'map'>).forwards;
      return added.length > 0 ? { name, declared, forwards: [...declared, ...added] } : [];
    });
    const joined = names.slice(1).filter((name) => plan.segments.some((segment) => segment.steps[0] === name));
    return steps.length > 0 && joined.length > 0 ? { steps, joined, partitionBy } : [];
  });
}

/** The key fields of later steps that this one passes on without saying so. */
function evidentFields(graph: Graph, step: Step): string[] {
  if (!('forwards' in step)) return [];
  const later = [...graph.downstream(step)].filter((other) => other !== step);
  const keys = new Set(later.flatMap((other) => keyFieldsOf(other)));
  // The code is searched for top-level fields only.
  return [...keys].filter(
    (field) => !isPath(field) && !step.forwards.includes(field) && evidentlyForwards(step, field),
  );
}

function evidentlyForwards(step: Step, field: string): boolean {
  switch (step.kind) {
    case 'map':
    case 'mapAsync':
      return forwardsField(step.fn, { record: 0, outputs: returned }, field);
    case 'enrich':
      return forwardsField(step.combine, { record: 0, outputs: returned }, field);
    case 'flatMap':
      return forwardsField(step.fn, { record: 0, outputs: listedOrYielded }, field);
    case 'scan':
      return forwardsField(step.step, { record: 1, outputs: secondOfPair }, field);
    case 'process': {
      const context = step.partitionBy.includes(field) ? 1 : undefined;
      if (!forwardsField(step.onRecord, { record: 0, context, outputs: emitted }, field)) return false;
      return !step.onTimer || (context === 1 && forwardsField(step.onTimer, { context, outputs: emitted }, field));
    }
    default:
      return false;
  }
}

/** Undefined if the config would then be refused. */
function planWith(graph: Graph, config: Config, plan: Plan, parallelism: number | undefined, additions: Additions) {
  debug(`plan: for a hint only, planning again with more forwards on ${quoted([...additions.keys()]) || 'no step'}.`);
  const changed = mapSteps(graph, (step) => {
    const added = additions.get(step.name);
    return added
      ? { ...step, traits: { ...step.traits, forwards: [...(step.traits.forwards ?? []), ...added] } }
      : step;
  });
  const { target, helperState } = plan;
  try {
    return planIn(new Context(changed, config, { target, parallelism }, target === 'threads' ? helperState : []));
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}
