import { UsageError } from '../../base/errors.js';
import { keyGroupOf } from '../../base/key-groups.js';
import { quoted } from '../../base/words.js';
import type { GroupRange } from '../../engine/savepoint/manifest.js';
import { statefulStep } from '../../engine/stateful-step.js';
import { noCounts } from '../../pipeline/counts.js';
import type { Graph } from '../../pipeline/graph.js';
import { createOperator, type Step } from '../../pipeline/step.js';
import type { Operator, Outlet } from '../../pipeline/steps/kind.js';
import type { KeyTest } from '../../state/save-lines.js';
import { loadState, type StatefulStep } from '../../state/saved-state.js';
import type { StateSchema } from '../../state/schema.js';
import { KeyedStore } from '../../state/store.js';
import type { StoredState, StoredStep } from './stored-state.js';

// State is looked at by restoring a part of it into an operator of its own, so deltas and changed fields mean here what
// they mean to a lane.

export interface InspectOptions {
  /** Only this step or table. */
  step?: string | undefined;
  onNote?(message: string): void;
}

/** A step or a table, under the name that its state has. */
export interface Holder {
  name: string;
  schema: StateSchema;
  /** For a table, a step that reads it. */
  step: Step;
}

/** The pipeline's holders of state, or the one that is asked for. */
export function holdersOf(graph: Graph, stored: StoredState, { step: only, onNote }: InspectOptions): Holder[] {
  const byName = new Map<string, Holder>();
  for (const step of graph.steps) {
    const stateful = statefulStep(step, new KeyedStore());
    if (stateful) byName.set(stateful.name, { name: stateful.name, schema: stateful.schema, step });
  }
  if (only === undefined) {
    const unknown = stored.names.filter((name) => !byName.has(name));
    if (unknown.length > 0) onNote?.(`The state of ${quoted(unknown)} is not shown: the pipeline has no such step.`);
    return [...byName.values()];
  }
  const holder = byName.get(only);
  if (holder) return [holder];
  throw new UsageError(`No step "${only}" keeps state. Those that do: ${quoted([...byName.keys()]) || 'none'}.`);
}

/** With no fields to route by, all keys have this group. */
export const UNROUTED_GROUP = keyGroupOf({}, []);

/** For an operator that is given no record and no time. */
function idleOutlet(): Outlet {
  const unused = (): never => {
    throw new Error('a step that is only looked at has tried to run');
  };
  const calls = { keyOf: unused, wholeJson: unused, firing: unused, emit: unused, snapshot: unused, late: unused };
  return { clock: -Infinity, counts: noCounts(), stamp: () => [], ...calls, reject: unused };
}

export interface Copy extends StatefulStep {
  operator: Operator;
}

/** An operator that has those of the step's keys which are in these groups, and pass the test if there is one. */
export async function copyOf({ name, schema, step }: Holder, stored: StoredStep, groups: GroupRange, key?: KeyTest) {
  const store = new KeyedStore();
  const operator = createOperator(step, idleOutlet(), store) as Operator;
  const copy: Copy = { name, schema, routedBy: stored.routedBy, store, operator };
  const wanted = { group: (group: number) => group >= groups[0] && group <= groups[1], ...(key && { key }) };
  for await (const save of stored.saves(groups)) loadState(save, [copy], wanted);
  return copy;
}
