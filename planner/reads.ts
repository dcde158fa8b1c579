import type { Graph } from '../pipeline/graph.js';
import { LATE, type Step } from '../pipeline/step.js';
import { fieldsRead } from './code/fields.js';
import type { UserFunction } from './code/syntax.js';

/** Field names; undefined stands for the whole record. */
type Fields = readonly string[] | undefined;

/** Every field that anything uses of a source's records, so that no others need be parsed; undefined when unsure. */
export function readsOf(graph: Graph, source: Step<'source'>): string[] | undefined {
  const known = new Map<Step, Fields>();
  const usedBy = (step: Step): Fields => {
    const usedAfter = (port?: string) => graph.edgesFrom(step, port).map((edge) => usedBy(edge.to));
    if (!known.has(step)) known.set(step, together(usesOf(step, usedAfter)));
    return known.get(step);
  };
  const fields = usedBy(source);
  return fields?.every((field) => !(field in Object.prototype)) ? [...fields] : undefined;
}

function together(uses: readonly Fields[]): Fields {
  return uses.every((fields) => fields !== undefined) ? [...new Set(uses.flat())] : undefined;
}

const selected = (selector: string | UserFunction) =>
  typeof selector === 'string' ? [selector] : fieldsRead(selector, 0);

/** What the step uses of a record, and what later steps use of one that it passes on as it is. */
function usesOf(step: Step, usedAfter: (port?: string) => Fields[]): Fields[] {
  switch (step.kind) {
    case 'source':
      if (step.parse || step.schema) return [undefined];
      return [step.eventTime === undefined ? [] : selected(step.eventTime), ...usedAfter()];
    case 'map':
    case 'flatMap':
    case 'mapAsync':
      return [step.forwards, fieldsRead(step.fn, 0)];
    case 'filter':
    case 'route':
      return [fieldsRead(step.fn, 0), ...usedAfter()];
    case 'union':
      return usedAfter();
    case 'distinct':
      return [step.partitionBy, ...usedAfter()];
    case 'scan':
      return [step.partitionBy, step.forwards, fieldsRead(step.step, 1)];
    case 'process':
      return [step.partitionBy, step.forwards, fieldsRead(step.onRecord, 0)];
    case 'aggregate': {
      const fields = step.fields.map((field) => {
        if (field.kind === 'count') return [];
        if (field.kind !== 'fold') return selected(field.of);
        // A session stores its records to fold them again, perhaps under later code that reads other fields.
        return step.window.kind === 'session' ? undefined : fieldsRead(field.add, 1);
      });
      return [step.partitionBy, ...fields, ...usedAfter(LATE)];
    }
    default:
      return [undefined];
  }
}
