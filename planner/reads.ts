import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, passesOn, type Step } from '../pipeline/step.js';
import { type Read, WHOLE_RECORD } from '../pipeline/steps/kind.js';
import { type Access, accessesOf, fieldAccesses } from './code/accesses.js';

/** Every field that anything uses of a source's records, so that no others need be parsed; undefined when unsure. */
export function readsOf(graph: Graph, source: Step<'source'>): string[] | undefined {
  const reached = new Set<Step>();
  const readsFrom = (step: Step): Read[] => {
    if (reached.has(step)) return [];
    reached.add(step);
    const onward = graph.edgesFrom(step).filter(({ port }) => passesOn(step, port));
    return [
      ...keyFieldsOf(step, 0),
      ...keyFieldsOf(step, 1),
      ...step.traits.reads,
      ...onward.flatMap(({ to }) => readsFrom(to)),
    ];
  };
  const accesses = readsFrom(source).flatMap(accessesIn);
  return accesses.some(isWhole) ? undefined : [...new Set(accesses.map(({ path }) => path[0]))];
}

export function accessesIn(read: Read): Access[] {
  if (read === WHOLE_RECORD) return [{ path: [], need: 'value' }];
  return typeof read === 'string' ? fieldAccesses(read) : accessesOf(read.fn, read.parameter);
}

export const isWhole = ({ path }: Access): boolean => path.length === 0;
