import { listed, quoted } from '../base/words.js';
import type { Graph } from '../pipeline/graph.js';
import { isStateful, keyFieldsOf, type Step } from '../pipeline/step.js';
import { capturesOf } from './code/captures.js';
import type { UserFunction } from './code/syntax.js';
import type { StepPlan } from './plan.js';
import { HIDDEN_STATE_FIX } from './warnings.js';

/** What the planner knows of a step before placing it. */
export type StepAnalysis = Pick<StepPlan, 'state' | 'selectivity' | 'mutates' | 'sharesStateWith'>;

export function analyse(graph: Graph): Map<Step, StepAnalysis> {
  const uses = graph.steps.map((step) => {
    const captures = step.stateless ? [] : functionsOf(step).map(capturesOf);
    const mutates = [...new Set(captures.flatMap(({ changed }) => [...changed]))];
    return { step, mutates, mentions: (name: string) => captures.some(({ mentioned }) => mentioned.has(name)) };
  });
  return new Map(
    uses.map(({ step, mutates, mentions }) => {
      const sharesStateWith = uses
        .filter((other) => other.step !== step && (mutates.some(other.mentions) || other.mutates.some(mentions)))
        .map((other) => other.step.name);
      const state = mutates.length > 0 || sharesStateWith.length > 0 ? 'unknown' : declaredState(step);
      return [step, { state, selectivity: step.traits.selectivity, mutates, sharesStateWith }];
    }),
  );
}

function declaredState(step: Step): StepAnalysis['state'] {
  if (!isStateful(step)) return 'none';
  return keyFieldsOf(step).length > 0 ? 'keyed' : 'global';
}

/** The user's functions that run for the step's records. */
export function functionsOf(step: Step): UserFunction[] {
  const holders: object[] =
    step.kind === 'aggregate' ? [...step.fields] : step.kind === 'match' ? [...step.pattern] : [step];
  // A source's schema can be callable, but it is a library's code. A `migrate` has finished before the first record.
  const options = holders
    .flatMap((holder) => Object.entries(holder))
    .filter(([option]) => option !== 'schema' && option !== 'migrate');
  return options.map(([, value]) => value).filter((value) => typeof value === 'function');
}

/** Why a step is confined to one lane, and what would free it. */
export interface Confinement {
  why: string;
  fix: string;
}

export function confinementOf(step: Step, traits: StepAnalysis): Confinement | undefined {
  if (traits.state === 'unknown') return hiddenStateOf(traits);
  if (traits.state !== 'global') return undefined;
  return step.kind === 'batch'
    ? { why: 'it gathers records of every key into one batch', fix: 'Use a keyed aggregate with a.collect()' }
    : { why: 'it has one global state', fix: 'Give it a partitionBy' };
}

export function hiddenStateOf({ mutates, sharesStateWith }: StepAnalysis): Confinement {
  const variables = `variable${mutates.length > 1 ? 's' : ''} ${listed(mutates.map((name) => `\`${name}\``))}`;
  return {
    why:
      mutates.length > 0
        ? `it changes the captured ${variables}`
        : `it uses a variable changed by ${quoted(sharesStateWith)}`,
    fix: HIDDEN_STATE_FIX,
  };
}

export function whyOneLane(step: Step, { why, fix }: Confinement): string {
  return `"${step.name}" runs in one lane because ${why}. To run it in parallel: ${fix[0].toLowerCase()}${fix.slice(1)}.`;
}
