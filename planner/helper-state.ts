import { messageOf } from '../base/errors.js';
import type { Graph } from '../pipeline/graph.js';
import type { IsOwnCode } from '../pipeline/module/own-code.js';
import type { Step } from '../pipeline/step.js';
import { Budget, OutOfBudget } from './code/budget.js';
import { Effects } from './code/effects.js';
import { traceFunctions } from './code/evaluator.js';
import { isSelfContained } from './code/globals.js';
import { sourceOf } from './code/heap.js';
import { Inspector, NoInspector } from './code/inspector.js';
import type { UserFunction } from './code/syntax.js';
import type { Context } from './context.js';
import type { HelperState } from './plan.js';
import { functionsOf } from './traits.js';

/**
 * Finds the steps that keep hidden state in the functions that they call. A step that could not be fully checked gets
 * a note in `unchecked`.
 */
export function findHelperState(context: Context, unchecked: Map<Step, string>): HelperState[] {
  const traced = traceSteps(context.graph, context.options.isOwnCode, unchecked);
  return traced.flatMap(({ step, effects }) => {
    const { mutates, sharesStateWith } = context.traits(step);
    const changes = [...effects.changes.values()].filter((it) => it.helpers.length > 0 || mutates.length === 0);
    const sharers = traced
      .filter((other) => other.step !== step && !sharesStateWith.includes(other.step.name))
      .map((other) => ({
        step: other.step,
        seen: [...effects.changesSeenBy(other.effects), ...other.effects.changesSeenBy(effects)],
      }))
      .filter(({ seen }) => seen.length > 0);
    if (changes.length === 0 && sharers.length === 0) return [];
    return {
      step: step.name,
      changes,
      shares: sharers.map(({ step: other, seen }) => ({
        step: other.name,
        ...seen[0],
        inTurn: takeTurns(context, step, other) || takeTurns(context, other, step),
      })),
    };
  });
}

function traceSteps(graph: Graph, isOwnCode: IsOwnCode | undefined, unchecked: Map<Step, string>) {
  const budget = new Budget();
  const inspector = new Inspector(budget);
  const steps = graph.steps.filter((step) => !step.stateless && !functionsOf(step).every(isSelfContained));
  const isOwn = isOwnCode ? (fn: UserFunction) => isOwnCode(sourceOf(fn)) : ownFileTest(inspector, steps);
  const traced = steps.map((step) => {
    const effects = new Effects();
    budget.startStep();
    try {
      traceFunctions(functionsOf(step), effects, { inspector, budget, isOwn });
    } catch (error) {
      // The check is only advice, so no failure of it may stop a pipeline that would run.
      unchecked.set(
        step,
        `Step "${step.name}" was not fully checked for hidden state, because ${whyUnchecked(error)}. ` +
          '`shardline verify` can check it on your input.',
      );
    }
    return { step, effects };
  });
  inspector.close();
  return traced;
}

function whyUnchecked(error: unknown): string {
  if (error instanceof OutOfBudget) return 'it calls more code than the planner follows';
  if (error instanceof NoInspector) return "Node's inspector is not available";
  return `the check failed (${messageOf(error)})`;
}

/**
 * Tells the user's functions from a library's in a pipeline that was not bundled. A script that holds a step's function
 * is the user's, so its URL need not be looked up.
 */
function ownFileTest(inspector: Inspector, steps: readonly Step[]): (fn: UserFunction) => boolean {
  const scriptOf = (fn: UserFunction) => inspector.internalsOf(fn).scriptId;
  return (fn) => {
    const script = scriptOf(fn);
    if (script === undefined) return false;
    if (steps.flatMap(functionsOf).some((other) => scriptOf(other) === script)) return true;
    return !/^node:|[\\/]node_modules[\\/]/.test(inspector.urlOf(script));
  };
}

/** Whether lanes that get one record at a time call `first` and then `second`, once each, as the sequential run does. */
function takeTurns(context: Context, first: Step, second: Step): boolean {
  if (second.kind === 'forEach' && context.config.delivery === 'at_most_once') return false;
  const before = context.upstream(second);
  const isSingle = (step: Step) => step.inputs.length <= 1 && context.traits(step).selectivity !== 'any';
  return before.includes(first) && second.inputs.length === 1 && before.every(isSingle);
}
