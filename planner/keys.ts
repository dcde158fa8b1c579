import type { Edge } from '../pipeline/graph.js';
import { type Input, keyFieldsOf, passesOn, type Step } from '../pipeline/step.js';
import { OUT } from '../pipeline/steps/kind.js';

/** Whether a record on `input` still has the value of `field` that it had on entering `segment`. */
export function carries(segment: readonly Step[], { step, port }: Input, field: string): boolean {
  if (!segment.includes(step)) return true;
  const { forwards, followsFirstInput } = step.traits;
  if (!passesOn(step, port) && !(port === OUT && forwards?.includes(field))) return false;
  const inputs = followsFirstInput ? step.inputs.slice(0, 1) : step.inputs;
  return inputs.every((input, slot) => nameAt(step, slot, field) === field && carries(segment, input, field));
}

/**
 * The name that the records at `slot` have for a key field of the first input. Each input of a join has its own key
 * fields.
 */
function nameAt(step: Step, slot: number, field: string): string | undefined {
  const keys = step.traits.keys ?? [];
  return slot > 0 && keys.length > 1 ? keys[slot][keys[0].indexOf(field)] : field;
}

/** Whether hashing `field` at the segment's entry brings all records of each of the step's keys to one lane. */
function canRouteBy(segment: readonly Step[], step: Step, field: string): boolean {
  // An input from outside the segment is hashed by its own name for the field.
  const arrivesRouted = (input: Input, slot: number) =>
    !segment.includes(input.step) || (nameAt(step, slot, field) === field && carries(segment, input, field));
  return keyFieldsOf(step).includes(field) && step.inputs.every(arrivesRouted);
}

/** The fields that can route a segment of these steps: null when no step is keyed, empty when no field serves all. */
export function commonKey(segment: readonly Step[]): string[] | null {
  const keyed = segment.filter((step) => keyFieldsOf(step).length > 0);
  if (keyed.length === 0) return null;
  return [...new Set(keyFieldsOf(keyed[0]))].filter((field) => keyed.every((step) => canRouteBy(segment, step, field)));
}

/** A segment's key, as the records entering by `edge` name it. */
export function keyOnEdge(key: readonly string[], { to, slot }: Edge): string[] {
  return key.map((field) => nameAt(to, slot, field) as string);
}
