import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, LATE, type Step } from '../pipeline/step.js';
import { fieldsRead } from './code/fields.js';

/** The only fields that a step uses of its records, so that it need not parse the others; undefined when unsure. */
export function readsOf(graph: Graph, step: Step): string[] | undefined {
  const uses = usesOf(graph, step);
  if (!uses.every((fields) => fields !== undefined)) return undefined;
  const fields = [...new Set([...keyFieldsOf(step), ...uses.flat()])];
  return fields.some((field) => field in Object.prototype) ? undefined : fields;
}

function usesOf(graph: Graph, step: Step): (readonly string[] | undefined)[] {
  if (step.kind === 'scan') return [step.forwards, fieldsRead(step.step, 1)];
  if (step.kind === 'process') return [step.forwards, fieldsRead(step.onRecord, 0)];
  if (step.kind !== 'aggregate' || graph.edgesFrom(step, LATE).length > 0) return [undefined];
  return step.fields.map((field) => {
    if (field.kind === 'count') return [];
    if (field.kind === 'fold') return fieldsRead(field.add, 1);
    return typeof field.of === 'string' ? [field.of] : fieldsRead(field.of, 0);
  });
}
