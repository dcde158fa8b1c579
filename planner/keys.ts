import type { Edge } from '../pipeline/graph.js';
import { type Input, keyFieldsOf, LATE, type Step } from '../pipeline/step.js';

/** Whether a record on `input` still has the value of `field` that it had on entering `segment`. */
export function carries(segment: readonly Step[], { step, port }: Input, field: string): boolean {
  if (!segment.includes(step)) return true;
  const inputs = step.kind === 'lookup' ? step.inputs.slice(0, 1) : step.inputs;
  return forwards(step, port, field) && inputs.every((input) => carries(segment, input, field));
}

function forwards(step: Step, port: string, field: string): boolean {
  switch (step.kind) {
    case 'filter':
    case 'route':
    case 'union':
    case 'distinct':
      return true;
    case 'aggregate':
      return port === LATE || step.partitionBy.includes(field);
    case 'join':
      return port === LATE && rightName(step, field) === field;
    case 'lookup':
      return port === LATE;
    case 'process':
      // A timer's output has no input record, so only the key can be checked against it.
      return step.forwards.includes(field) && (!step.onTimer || step.partitionBy.includes(field));
    default:
      return 'forwards' in step && step.forwards.includes(field);
  }
}

/** What the right side of a join or lookup calls one of the left side's key fields. */
function rightName(step: Step<'join' | 'lookup'>, field: string): string | undefined {
  return step.on[1][step.on[0].indexOf(field)];
}

/** Whether hashing `field` at the segment's entry brings all records of each of the step's keys to one lane. */
function canRouteBy(segment: readonly Step[], step: Step, field: string): boolean {
  if (!keyFieldsOf(step).includes(field) || !carries(segment, step.inputs[0], field)) return false;
  if (!('on' in step) || !segment.includes(step.inputs[1].step)) return true;
  return rightName(step, field) === field && carries(segment, step.inputs[1], field);
}

/** The fields that can route a segment of these steps: null when no step is keyed, empty when no field serves all. */
export function commonKey(segment: readonly Step[]): string[] | null {
  const keyed = segment.filter((step) => keyFieldsOf(step).length > 0);
  if (keyed.length === 0) return null;
  return [...new Set(keyFieldsOf(keyed[0]))].filter((field) => keyed.every((step) => canRouteBy(segment, step, field)));
}

/** A segment's key, as the records entering by `edge` name it. */
export function keyOnEdge(key: readonly string[], { to, slot }: Edge): string[] {
  return key.map((field) => ('on' in to && slot === 1 ? (rightName(to, field) as string) : field));
}
