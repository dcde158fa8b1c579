import { debug } from '../base/debug.js';
import { listed, quoted } from '../base/words.js';
import { isOutput, isTable, keyFieldsOf, type Step, tableOf } from '../pipeline/step.js';
import { feedersOf, type Group, groupsOf } from './colocation.js';
import type { Parallelism } from './config/config.js';
import type { Context } from './context.js';
import { commonKey } from './keys.js';
import { hasWideMerge, mergeSteps } from './merge.js';
import type { Segment } from './plan.js';
import { type Confinement, whyOneLane } from './traits.js';

/** A segment whose steps are settled, but not yet its routing or width. */
export interface Draft {
  role: Segment['role'];
  /** Each after its inputs. */
  steps: Step[];
  /** Not safe to replicate. */
  confined: boolean;
  reasons: string[];
}

/**
 * Cuts the graph into segments: splits first, the merge last, each after its inputs.
 * A group joins a segment only if that segment alone feeds it, so segments cannot form a cycle. A table does not count,
 * because nothing leads to it.
 */
export function place(context: Context): Draft[] {
  const { graph } = context;
  const groups = groupsOf(context);
  const merged = mergeSteps(context, groups);
  const drafts: Draft[] = [];
  const draftOf = (step: Step) => drafts.find((draft) => draft.steps.includes(step));

  const visit = (step: Step): Draft => {
    const placed = draftOf(step);
    if (placed) return placed;
    const group = groups.get(step) as Group;
    const feeders = [
      ...new Set(
        feedersOf(group)
          .filter((feeder) => !isTable(feeder))
          .map(visit),
      ),
    ];
    const confined = confine(context, group);
    const cut = feeders.length === 1 ? whyCut(context, feeders[0], group, confined) : whyFirst(group, feeders);
    if (cut) drafts.push({ role: feeders.length === 0 ? 'split' : 'worker', steps: [], confined, reasons: [cut] });
    const draft = cut ? drafts[drafts.length - 1] : feeders[0];
    draft.steps.push(...group);
    draft.reasons.push(...group.map((member) => whyPlaced(context, member, draft)));
    if (group.length > 1) draft.reasons.push(`colocate keeps ${quoted(namesOf(group))} in one segment.`);
    if (confined && group.length > 1 && commonKey(group)?.length === 0) {
      draft.reasons.push(`They run in one lane because ${NO_COMMON_KEY.why}.`);
    }
    debug(`plan: ${cut ?? `${quoted(namesOf(group))} joins the segment of "${draft.steps[0].name}".`}`);
    return draft;
  };
  for (const step of [...graph.sources, ...graph.steps]) if (!merged.has(step)) visit(step);

  if (merged.size > 0) {
    const steps = graph.steps.filter((step) => merged.has(step));
    for (const step of steps) confine(context, [step]);
    const reasons = steps.map((step) => merged.get(step) as string);
    drafts.push({ role: 'merge', steps, confined: !hasWideMerge(context), reasons });
    debug(`plan: the merge runs ${quoted(namesOf(steps))}.`);
  }
  return drafts;
}

const NO_COMMON_KEY: Confinement = {
  why: 'no one key reaches all the keyed steps that colocate holds together',
  fix: 'Remove the tag',
};

const namesOf = (steps: readonly Step[]) => steps.map((step) => step.name);

/** Whether the group must run in one lane. If so, a config that widens it is refused. */
function confine(context: Context, group: Group): boolean {
  const culprit = group.find((step) => context.confinement(step));
  if (!culprit && commonKey(group)?.length !== 0) return false;
  const shared = culprit && {
    why: `it is colocated with "${culprit.name}", which has one lane`,
    fix: 'Remove the tag',
  };
  for (const step of group) context.refuseWidening(step, context.confinement(step) ?? shared ?? NO_COMMON_KEY);
  return true;
}

export function parallelismOf(context: Context, steps: readonly Step[]): Parallelism | undefined {
  return steps.map((step) => context.settings(step).parallelism).find((setting) => setting !== undefined);
}

function whyFirst(group: Group, feeders: Draft[]): string {
  if (feeders.length === 0) return `The split reads ${isTable(group[0]) ? 'table' : 'source'} "${group[0].name}".`;
  const names = quoted(feeders.map((feeder) => feeder.steps[0].name));
  return `"${group[0].name}" starts a segment because its inputs come from several: ${names}.`;
}

/** Why the group cannot join the one segment that feeds it; undefined when it can. */
function whyCut(context: Context, feeder: Draft, group: Group, confined: boolean): string | undefined {
  const why =
    configuredCut(context, feeder, group) ??
    (feeder.role === 'split' ? cutFromSplit : cutFromWorker)(context, feeder, group, confined);
  return why && `"${group[0].name}" starts a segment because ${why}.`;
}

function configuredCut(context: Context, feeder: Draft, group: Group): string | undefined {
  if (group.some((step) => context.settings(step).startsSegment)) return 'the config says starts_segment';
  const own = parallelismOf(context, group);
  if (!own) return undefined;
  const before = parallelismOf(context, feeder.steps);
  const differs = before
    ? (['lanes', 'batchSize', 'batchTimeMs'] as const).some((key) => own[key] !== undefined && own[key] !== before[key])
    : feeder.confined && (own.lanes ?? 1) > 1;
  return differs || feeder.role === 'split' ? 'the config gives it a parallelism of its own' : undefined;
}

function cutFromSplit(context: Context, split: Draft, group: Group, confined: boolean): string | undefined {
  if (confined) return 'it needs every record in one lane';
  const key = commonKey(group);
  if (key) return `records must first be routed by ${listed(key)}`;
  if (group.some(tableOf)) return 'its lanes must get every change of its table, in order among the records';
  if (group.every((step) => step.kind === 'sink')) return undefined;
  if (split.confined) return 'it can be replicated and its source cannot';
  const shards = parallelismOf(context, split.steps)?.lanes ?? 1;
  const isWideEnough = context.options.target === 'threads' || shards >= context.lanes;
  if (isWideEnough || group.some((step) => feedsKeyedStep(context, step))) return undefined;
  return `it can use more lanes than its source has shards (${shards})`;
}

function feedsKeyedStep(context: Context, step: Step): boolean {
  const { state } = context.traits(step);
  return state === 'keyed' || (state === 'none' && context.next(step).some((next) => feedsKeyedStep(context, next)));
}

function cutFromWorker(context: Context, feeder: Draft, group: Group, confined: boolean): string | undefined {
  if (feeder.confined) {
    const isChained = feeder.steps.some((step) => context.settings(step).startsSegment);
    const isNarrowed = parallelismOf(context, group)?.lanes === 1;
    if (confined || isChained || isNarrowed || group.every(isOutput)) return undefined;
    return `it can be replicated and "${feeder.steps[0].name}" cannot`;
  }
  if (confined) return 'it needs every record in one lane';
  if (commonKey([...feeder.steps, ...group])?.length !== 0) return undefined;

  const wanted = commonKey(group) ?? [];
  const present = commonKey(feeder.steps);
  const shared = wanted.filter((field) => present?.includes(field) ?? true);
  if (present && shared.length === 0) {
    return `its key (${wanted.join(', ')}) shares no field with the key before it (${present.join(', ')}), so records are shuffled`;
  }
  const hint = 'if a step passes it on unchanged, list it in forwards to save this shuffle';
  return `${listed(shared, 'or')} is not known to reach it unchanged from "${feeder.steps[0].name}"; ${hint}`;
}

function whyPlaced(context: Context, step: Step, draft: Draft): string {
  const confined = context.confinement(step);
  if (confined) return whyOneLane(step, confined);
  if (draft.confined) return `"${step.name}" is chained to a segment that has one lane.`;
  if (isTable(step)) return `"${step.name}" has no clock. Its rows are kept by the steps that read it.`;
  if (step.kind === 'source') return `"${step.name}" keeps no state, so its input is decoded in parallel.`;
  if (isOutput(step)) return `"${step.name}" runs in each lane, because ordering is none.`;
  const key = keyFieldsOf(step);
  const table = tableOf(step)?.name;
  if (table && key.length === 0)
    return `"${step.name}" has a copy of table "${table}" in each lane, so any lane can run it.`;
  if (key.length === 0) return `"${step.name}" keeps no state, so any lane can run it.`;
  const isAfterKeyed = draft.steps.find((other) => keyFieldsOf(other).length > 0) !== step;
  const saved = isAfterKeyed ? ' It needs no shuffle: the routing key reaches it unchanged.' : '';
  const need = table ? `needs only the row of table "${table}" for its` : 'keeps its state per';
  return `"${step.name}" ${need} ${listed(key)}, so each lane can own some of the keys.${saved}`;
}
