import { UsageError } from '../../base/errors.js';
import type { Plan } from '../../planner/plan.js';
import { hiddenStateWarnings } from '../../planner/warnings.js';

interface Options {
  stateDir?: string;
  warn(message: string): void;
}

function refuseCapturedState({ steps }: Plan, holder: 'checkpoint' | 'savepoint'): void {
  const hiding =
    steps.find((it) => it.sharesStateWith.length > 0) ??
    steps.find((it) => it.mutates.length > 0 && it.kind !== 'forEach');
  if (!hiding) return;
  throw new UsageError(
    `Step "${hiding.name}" keeps state in a captured variable, which no ${holder} can hold. ` +
      'Keep it in a scan, or say { stateless: true } if it is only a cache.',
  );
}

/** A savepoint holds only declared state, so the run that starts from it would differ without a word. */
export function checkSavable(plan: Plan, { warn }: Options): void {
  refuseCapturedState(plan, 'savepoint');
  for (const { step, changes } of plan.helperState ?? []) {
    if (changes.length === 0) continue;
    warn(`No savepoint holds \`${changes[0].variable}\` of step "${step}", so it starts afresh in the next run.`);
  }
}

/**
 * The plan, or undefined when the run must be sequential: steps that share a changing variable see each other's
 * changes only when records go one at a time.
 */
export function planIfSafe(plan: Plan, options: Options): Plan | undefined {
  const { stateDir, warn } = options;
  const step = plan.steps.find((it) => it.sharesStateWith.length > 0);
  if (stateDir !== undefined) refuseCapturedState(plan, 'checkpoint');
  for (const warning of hiddenStateWarnings(plan)) warn(warning);
  if (!step) return planForHelperState(plan, options);
  warn(
    `Steps "${step.name}" and "${step.sharesStateWith[0]}" share a variable that changes, so the run is sequential. ` +
      'Keep it in a scan to run in parallel.',
  );
  return undefined;
}

/**
 * State behind a helper is never refused. Only lanes take checkpoints, so with a state directory steps that share it
 * run in lanes, on one thread and one record at a time. That is so even where it does not keep the order of their calls:
 * the variable is most often a cache, and a run without checkpoints would repeat every effect when it is restarted.
 */
function planForHelperState(plan: Plan, { stateDir, warn }: Options): Plan | undefined {
  const { helperState = [] } = plan;
  const shares = helperState.flatMap((it) => it.shares);
  if (stateDir === undefined) return shares.length > 0 ? undefined : plan;

  const outOfTurn = shares.find((it) => !it.inTurn);
  if (outOfTurn) {
    warn(
      `Only the sequential run keeps the order in which steps use \`${outOfTurn.variable}\`, and it takes no checkpoints. ` +
        'With a state directory, results may differ from it. Keep the variable in a scan, or say { stateless: true } if it is only a cache.',
    );
  }
  for (const { step, changes } of helperState) {
    if (changes.length === 0) continue;
    warn(`No checkpoint holds \`${changes[0].variable}\` of step "${step}", so it starts afresh when a run resumes.`);
  }
  if (shares.length === 0) return plan;
  return { ...plan, maxRunners: 1, segments: plan.segments.map((segment) => ({ ...segment, batchSize: 1 })) };
}
