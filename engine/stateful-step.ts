import { isStateful, keyFieldsOf, type Step, schemaOf, tableOf } from '../pipeline/step.js';
import type { Plan } from '../planner/plan.js';
import type { StatefulStep } from '../state/saved-state.js';
import type { KeyedStore } from '../state/store.js';

/**
 * How a step's store is saved, or undefined if it has no state. Without a plan, it is routed by its whole key.
 *
 * A table's rows are saved under the table's name. So they stay when a step that reads it is added, renamed, or given
 * another `on`.
 */
export function statefulStep(step: Step, store: KeyedStore, plan?: Pick<Plan, 'steps'>): StatefulStep | undefined {
  const routedBy = plan ? (plan.steps.find(({ name }) => name === step.name)?.routedBy ?? []) : keyFieldsOf(step);
  const table = tableOf(step);
  if (!table) return isStateful(step) ? { name: step.name, schema: schemaOf(step), routedBy, store } : undefined;
  return {
    name: table.name,
    schema: schemaOf(table),
    routedBy: routedBy.map((field) => keyFieldsOf(step, 1)[keyFieldsOf(step, 0).indexOf(field)]),
    isCopied: step.traits.readsTable === 'whole',
    store,
  };
}
