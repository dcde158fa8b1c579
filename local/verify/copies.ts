import { UsageError } from '../../base/errors.js';
import type { Edge } from '../../pipeline/graph.js';
import type { Plan } from '../../planner/plan.js';
import { type PlanFlags, type Project, planFor } from '../project.js';
import type { Repeat } from './checked-run.js';
import { freshGraph } from './repeats.js';

const NEEDS_IDENTITY =
  "depends on an object's identity, which is not kept: it gave another result on a copy of its record or state, " +
  'which is what it gets in another lane or after a restart. Look for an object compared by ===, includes, Map or ' +
  'Set, and compare a field of it instead. A copy also lacks symbol keys and fields that are not enumerable.';

/** A run in which state is copied after each call, and records wherever `run` or Lambda may copy them. */
export async function copyingRepeat(project: Project, flags: PlanFlags): Promise<Repeat> {
  const hops = [...project.plan.hops, ...(await lambdaHops(project, flags))];
  const isCopied = ({ to, slot }: Edge) =>
    to.traits.storesRecords || hops.some((hop) => hop.to === to.name && hop.slot === slot);
  return { graphs: [await freshGraph(project)], problem: NEEDS_IDENTITY, isCopied };
}

/** The hops of the Lambda plan, or none if the config is valid only for threads. */
async function lambdaHops(project: Project, flags: PlanFlags): Promise<Plan['hops']> {
  try {
    return (await planFor(project, flags, 'lambda')).hops;
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}
