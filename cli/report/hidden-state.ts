import type { Plan } from '../../planner/plan.js';
import { hiddenStateWarnings } from '../../planner/warnings.js';
import { paint, printable, say } from './terminal.js';

/** Louder than a note, because the results may be wrong. */
export function warnOfHiddenState(plan: Plan): void {
  for (const warning of hiddenStateWarnings(plan)) say(`${paint('red', 'WARNING:')} ${printable(warning)}`);
}
