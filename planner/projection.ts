import type { Graph } from '../pipeline/graph.js';
import { isOutput, keyFieldsOf, passesOn, type Step } from '../pipeline/step.js';
import { readOf, WHOLE_RECORD } from '../pipeline/steps/kind.js';
import { scannedTimeField } from '../pipeline/steps/source.js';
import { type Access, fieldAccesses } from './code/accesses.js';
import type { Plan } from './plan.js';
import { accessesIn, isWhole } from './reads.js';

/** A source's projection with the reason for each step that needs more, or else the reason that it has none. */
export type Projection = { paths: string[][]; whole: WholeUse[] } | { whyNot: string };

export interface WholeUse {
  step: Step;
  /** A clause about the step, like "its function spreads the record". */
  why: string;
  /** Whether it keeps the record's JSON, and decodes it only if it must; see `Traits.readsAtOnce`. */
  isDeferred?: boolean;
}

/** `isRepeatable` says that the source's functions are known to keep no hidden state. */
export function projectionOf(graph: Graph, plan: Plan, source: Step<'source'>, isRepeatable: boolean): Projection {
  if (source.table) return { whyNot: 'a table keeps them' };
  if (source.unpack) return { whyNot: 'a record that `unpack` gives has no line of its own' };
  const { accesses, whole, keys, writer } = usesAfter(graph, plan, source);
  const { parse, schema, eventTime } = source;
  const inheritedKey = keys.find((key) => fieldAccesses(key).some(isWhole));
  if (inheritedKey) return { whyNot: `the key field \`${inheritedKey}\` has a name that every object inherits` };

  if (parse || schema) {
    const option = parse ? '`parse`' : '`schema`';
    if (whole.length > 0) {
      return { whyNot: `"${whole[0].step.name}" needs all that ${option} gives, because ${whole[0].why}` };
    }
    if (!isRepeatable) return { whyNot: `it may keep hidden state, so ${option} cannot run again for a dead letter` };
    return { paths: pathsOf(accesses), whole };
  }

  const timed = eventTime === undefined ? [] : accessesIn(readOf(eventTime));
  const unknownTime = timed.find(isWhole);
  if (unknownTime) return { whyNot: `its \`eventTime\` ${unknownTime.why}` };
  const always = whole.find(
    ({ step, isDeferred }) =>
      !isDeferred && getsEveryRecord(graph, source, step) && isDecodedInSplit(plan, source, step),
  );
  if (always) return { whyNot: `"${always.step.name}" needs all of every record, because ${always.why}` };
  // The whole record is decoded afresh from the input, so it would lack the change.
  const changer = timed.some(isWrite) ? source : writer;
  if (changer && whole.length > 0) {
    return { whyNot: `"${changer.name}" changes the record, and "${whole[0].step.name}" needs all of it` };
  }
  return { paths: pathsOf(scannedTimeField(source) === undefined ? [...timed, ...accesses] : accesses), whole };
}

const isWrite = ({ need }: Access) => need === 'write';

/** What the steps that get a source's records unchanged use of them. It stops at those that need a whole record. */
function usesAfter(graph: Graph, plan: Plan, source: Step) {
  const accesses: Access[] = [];
  const whole: WholeUse[] = [];
  const keys: string[] = [];
  let writer: Step | undefined;
  const reached = new Set<Step>();
  const leave = (step: Step) => {
    for (const { port, to, slot } of graph.edgesFrom(step)) {
      if (step !== source && !passesOn(step, port)) continue;
      // A hop can be routed by the key of a later step than the one that it leads to.
      const hop = plan.hops.find((it) => it.to === to.name && it.slot === slot);
      const routing = [...keyFieldsOf(to, slot), ...(hop?.partitionBy ?? [])];
      keys.push(...routing);
      accesses.push(...routing.flatMap(fieldAccesses));
      accesses.push(...(accessesAtOnce(to)?.[slot] ?? []));
      if (!reached.has(to)) enter(to);
    }
  };
  const enter = (step: Step) => {
    reached.add(step);
    const own = step.traits.reads.flatMap(accessesIn);
    const all = own.find(isWhole);
    if (all) {
      const isDeferred = accessesAtOnce(step) !== undefined;
      whole.push({ step, why: whyWhole(step, all), isDeferred });
      if (isDeferred) leave(step);
    } else {
      accesses.push(...own);
      if (own.some(isWrite)) writer ??= step;
      leave(step);
    }
  };
  leave(source);
  return { accesses, whole, keys, writer };
}

/** By slot. Undefined unless the step can do with these until it needs a whole record. */
function accessesAtOnce({ traits }: Step): Access[][] | undefined {
  // A projected record is as present as the whole one.
  const needsFields = (access: Access) => !isWhole(access) || access.need !== 'presence';
  const bySlot = traits.readsAtOnce?.map((reads) => reads.flatMap(accessesIn).filter(needsFields));
  return bySlot?.flat().some((access) => isWhole(access) || isWrite(access)) ? undefined : bySlot;
}

function whyWhole(step: Step, { why }: Access): string {
  if (isOutput(step)) return `it is a ${step.kind}`;
  if (step.traits.reads.includes(WHOLE_RECORD)) return 'it keeps records in its state';
  const isNamed = step.traits.reads.some(
    (read) => typeof read === 'string' && fieldAccesses(read).some((it) => it.why === why),
  );
  return `${isNamed ? 'it' : 'its function'} ${why}`;
}

/** Whether records reach `target` unchanged by a way on which no step can drop one. */
function getsEveryRecord(graph: Graph, source: Step, target: Step): boolean {
  const reached = new Set([source]);
  for (const step of reached) {
    if (step.traits.selectivity !== 'exactly-one') continue;
    for (const { port, to } of graph.edgesFrom(step)) if (passesOn(step, port)) reached.add(to);
  }
  return reached.has(target);
}

/** A sink's lines are encoded before they reach the merge, so a hop in front of it saves nothing. */
function isDecodedInSplit(plan: Plan, source: Step, step: Step): boolean {
  const isInSplit = plan.segments.some(({ steps }) => steps.includes(source.name) && steps.includes(step.name));
  return isInSplit || plan.collapsed || step.kind === 'sink';
}

/** The fewest paths that serve all the accesses, in the order of their first use. */
function pathsOf(accesses: readonly Access[]): string[][] {
  const isBelow = (path: string[], top: string[]) =>
    path.length > top.length && top.every((name, at) => path[at] === name);
  // A longer path through a node shows whether that node is present.
  const needed = accesses
    .filter(({ path, need }) => need !== 'presence' || !accesses.some((other) => isBelow(other.path, path)))
    .map(({ path }) => path);
  const paths = [...new Map(needed.map((path) => [JSON.stringify(path), path])).values()];
  return paths.filter((path) => !paths.some((top) => isBelow(path, top)));
}
