import { UsageError } from '../base/errors.js';
import { quoted } from '../base/words.js';
import type { Step } from '../pipeline/step.js';
import type { Context } from './context.js';

/** Steps that must share a segment, in the graph's order. Without `colocate`, each step is a group of its own. */
export type Group = readonly Step[];

/**
 * Groups the steps that share a `colocate` tag. Any step between them joins the group too, so that segments never form
 * a cycle.
 */
export function groupsOf(context: Context): Map<Step, Group> {
  const { steps } = context.graph;
  const tagOf = (step: Step) => context.settings(step).colocate;
  const reach = (start: Step, neighbours: (step: Step) => Step[]) => {
    const reached = new Set([start]);
    for (const step of reached) {
      const mates = tagOf(step) === undefined ? [] : steps.filter((other) => tagOf(other) === tagOf(step));
      for (const other of [...neighbours(step), ...mates]) reached.add(other);
    }
    return reached;
  };

  const groups = new Map(steps.map((step): [Step, Group] => [step, [step]]));
  for (const tagged of steps.filter((step) => tagOf(step) !== undefined)) {
    const after = reach(tagged, (step) => context.next(step));
    const before = reach(tagged, (step) => step.inputs.map((input) => input.step));
    const group = steps.filter((step) => after.has(step) && before.has(step));
    refuseConflicts(context, group);
    for (const step of group) groups.set(step, group);
  }
  return groups;
}

/** The steps outside the group that feed it. */
export function feedersOf(group: Group): Step[] {
  return group.flatMap((step) => step.inputs.map((input) => input.step)).filter((step) => !group.includes(step));
}

export function colocationError(context: Context, group: Group, problem: string): UsageError {
  const tagged = group.filter((step) => context.settings(step).colocate !== undefined);
  const names = quoted(tagged.map((step) => step.name));
  return new UsageError(`${context.settings(tagged[0]).at}: ${names} cannot be colocated: ${problem}`);
}

function refuseConflicts(context: Context, group: Group): void {
  const cut = group.find(
    (step) => context.settings(step).startsSegment && step.inputs.some((input) => group.includes(input.step)),
  );
  if (cut) throw colocationError(context, group, `"${cut.name}" has starts_segment. Remove one of the two settings.`);

  const widths = new Set(group.flatMap((step) => context.settings(step).parallelism?.lanes ?? []));
  if (widths.size > 1) {
    throw colocationError(context, group, `a segment has one parallelism, not ${[...widths].join(' and ')}.`);
  }

  const source = group.find((step) => step.kind === 'source');
  if (!source) return;
  const unfit = group.find(
    (step) =>
      step !== source &&
      (step.kind === 'source' ||
        context.traits(step).state !== 'none' ||
        step.inputs.some((input) => !group.includes(input.step))),
  );
  if (unfit) {
    const rule = `the segment of source "${source.name}" holds only stateless steps that it alone feeds`;
    throw colocationError(context, group, `${rule}, and "${unfit.name}" is not one. Take the tag off the source.`);
  }
}
