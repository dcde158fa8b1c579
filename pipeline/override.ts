import { PipelineError } from '../base/errors.js';
import type { Scope } from './scope.js';
import { type Input, isTable, portsOf, type Step } from './step.js';
import { LATE, OUT } from './steps/kind.js';
import { outputOf, Stream } from './stream.js';
import { Table } from './table.js';
import { infoOf, type StepInfo } from './traverse.js';

/** `Pipeline` is a parameter only so that this file need not import the class that imports it. */
export interface OverrideOf<Pipeline, In> {
  /** A step's name, or a test that picks steps. No step may pass the test once the replacements are in. */
  match: string | ((step: StepInfo) => boolean);
  /**
   * Adds the steps that stand in for a matched one, and returns what that step returned: a stream, a route's
   * branches, or nothing for a sink. A source has no `input`; replace it through `pipeline`.
   */
  replace(input: Stream<In>, context: { step: StepInfo; others: Stream<unknown>[]; pipeline: Pipeline }): unknown;
}

/** Copies `steps` into the empty `scope` of `pipeline`, with the matched ones replaced. */
export function copyOverridden<Pipeline, In>(
  steps: readonly Step[],
  override: OverrideOf<Pipeline, In>,
  pipeline: Pipeline,
  scope: Scope,
) {
  const { match } = override;
  const matches = (step: Step) => (typeof match === 'string' ? step.name === match : match(infoOf(step)));
  if (!steps.some(matches)) {
    throw new PipelineError([`the override ${typeof match === 'string' ? `of "${match}" ` : ''}matches no step.`]);
  }

  const standIns = new Map<Step, (port: string) => Input>();
  for (const step of steps) {
    const inputs = step.inputs.map((input) => standIns.get(input.step)?.(input.port) ?? input);
    if (matches(step)) {
      const [input, ...others] = inputs.map((from) => new Stream<unknown>(scope, from.step, from.port));
      scope.composites = step.composites;
      const result = override.replace(input as Stream<In>, { step: infoOf(step), others, pipeline });
      scope.composites = [];
      standIns.set(step, (port) => standIn(step, port, result));
    } else {
      const copy = { ...step, inputs };
      scope.steps.push(copy);
      standIns.set(step, (port) => ({ step: copy, port }));
    }
  }

  const remaining = typeof match === 'string' ? [] : scope.steps.filter(matches);
  if (remaining.length > 0) {
    throw new PipelineError(remaining.map((step) => `step "${step.name}" still matches the override that added it.`));
  }
}

function standIn(step: Step, port: string, result: unknown): Input {
  const isMain = step.kind !== 'route' && port === OUT;
  const stream = isMain ? result : (result as Record<string, unknown> | undefined)?.[port];
  if (stream instanceof (isTable(step) ? Table : Stream)) return outputOf(stream, step.name);
  const wanted = isMain
    ? `a ${isTable(step) ? 'table' : 'stream'}`
    : port === LATE
      ? 'a stream with .late'
      : `the branches ${portsOf(step).join(', ')}`;
  throw new PipelineError([`the replacement of step "${step.name}" must return ${wanted}.`]);
}
