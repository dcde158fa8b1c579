import { UsageError } from '../../pipeline/errors.js';
import type { Plan } from '../../planner/plan.js';

/**
 * The plan, or undefined when the run must be sequential: steps that share a changing variable see each other's
 * changes only when records go one at a time.
 */
export function planIfSafe(
  plan: Plan,
  { stateDir, warn }: { stateDir?: string; warn(message: string): void },
): Plan | undefined {
  const step = plan.steps.find((it) => it.sharesStateWith.length > 0);
  const hiding = step ?? plan.steps.find((it) => it.mutates.length > 0 && it.kind !== 'forEach');
  if (hiding && stateDir !== undefined) {
    throw new UsageError(
      `Step "${hiding.name}" keeps state in a captured variable, which no checkpoint can hold. ` +
        'Keep it in a scan, or say { stateless: true } if it is only a cache.',
    );
  }
  if (!step) return plan;
  warn(
    `Steps "${step.name}" and "${step.sharesStateWith[0]}" share a variable that changes, so the run is sequential. ` +
      'Keep it in a scan to run in parallel.',
  );
  return undefined;
}
