import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, passesOn, type Step } from '../pipeline/step.js';
import { type Read, WHOLE_RECORD } from '../pipeline/steps/kind.js';
import { fieldsRead } from './code/fields.js';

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
  const fields = readsFrom(source).flatMap(fieldsOf);
  const isPlain = (field: string | undefined): field is string => field !== undefined && !(field in Object.prototype);
  return fields.every(isPlain) ? [...new Set(fields)] : undefined;
}

/** Undefined stands for the whole record. */
function fieldsOf(read: Read): string | string[] | undefined {
  if (read === WHOLE_RECORD) return undefined;
  return typeof read === 'string' ? read : fieldsRead(read.fn, read.parameter);
}
