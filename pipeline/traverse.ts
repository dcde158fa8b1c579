import { type KindName, keyFieldsOf, type Step } from './step.js';

/** What a visitor or a matcher sees of a step. */
export interface StepInfo {
  readonly name: string;
  readonly kind: KindName;
  /** Names of the steps that it reads. */
  readonly inputs: readonly string[];
  readonly partitionBy: readonly string[];
}

export interface Visitor {
  enterComposite?(name: string): void;
  visitStep?(step: StepInfo): void;
  leaveComposite?(name: string): void;
}

export function infoOf(step: Step): StepInfo {
  const inputs = step.inputs.map((input) => input.step.name);
  return { name: step.name, kind: step.kind, inputs, partitionBy: keyFieldsOf(step) };
}

/** Declaration order is topological and keeps each composite's steps together. */
export function traverse(declared: readonly Step[], visitor: Visitor): void {
  const open: string[] = [];
  const moveTo = (composites: readonly string[]) => {
    while (open.some((name, depth) => composites[depth] !== name)) {
      const name = open.pop() as string;
      visitor.leaveComposite?.(name);
    }
    for (const name of composites.slice(open.length)) {
      open.push(name);
      visitor.enterComposite?.(name);
    }
  };
  for (const step of declared) {
    moveTo(step.composites);
    visitor.visitStep?.(infoOf(step));
  }
  moveTo([]);
}
