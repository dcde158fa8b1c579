import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, LATE, type Step } from '../pipeline/step.js';
import { fieldsRead } from './code/fields.js';
import type { UserFunction } from './code/syntax.js';
import type { Plan } from './plan.js';

/** The only fields that a step uses of its records, so that a hop need carry no others; undefined when unsure. */
export function readsOf(graph: Graph, step: Step, target: Plan['target']): string[] | undefined {
  // On Lambda, new code deploys in place and meets frames that old code wrote, so what frames hold cannot depend on it.
  // And only a keyed step is sure to be given objects.
  const canReadCode = target === 'threads' && keyFieldsOf(step).length > 0;
  const uses = usesOf(graph, step, (fn, position) => (canReadCode ? fieldsRead(fn, position) : undefined));
  if (!uses.every((fields) => fields !== undefined)) return undefined;
  const fields = [...new Set([...keyFieldsOf(step), ...uses.flat()])];
  return fields.some((field) => field in Object.prototype) ? undefined : fields;
}

type Use = readonly string[] | undefined;

function usesOf(graph: Graph, step: Step, read: (fn: UserFunction, position: number) => Use): Use[] {
  if (step.kind === 'scan') return [step.forwards, read(step.step, 1)];
  if (step.kind === 'process') return [step.forwards, read(step.onRecord, 0)];
  if (step.kind !== 'aggregate' || graph.edgesFrom(step, LATE).length > 0) return [undefined];
  return step.fields.map((field) => {
    if (field.kind === 'count') return [];
    if (field.kind === 'fold') return read(field.add, 1);
    return typeof field.of === 'string' ? [field.of] : read(field.of, 0);
  });
}
