import { laneOfGroup } from '../base/key-groups.js';
import { isStateful, keyFieldsOf, schemaOf, tableOf } from '../pipeline/step.js';
import type { Plan } from '../planner/plan.js';
import { restoreState, type StatefulStep, saveState } from '../state/saved-state.js';
import { Clocks, type SavedClocks } from './clocks.js';
import type { StepRunner } from './step-runner.js';
import type { Address, Topology } from './topology.js';

/** The name that dead letters are numbered under. No step can have it. */
export const LETTERS = '';

/** What a lane saves besides its steps' state. */
interface LaneFacts {
  lane: number;
  clocks: SavedClocks;
  /** The next number of each sink and `forEach`, and of the dead letters. */
  numbers: Map<string, number>;
}

/**
 * A table's rows are saved under the table's name. So they stay when a step that reads it is added, renamed, or given
 * another `on`.
 */
function stateOf({ step, store }: StepRunner, plan: Plan): StatefulStep | undefined {
  const routedBy = plan.steps.find(({ name }) => name === step.name)?.routedBy ?? [];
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

/** All that a lane remembers between epochs: its steps' stores, its clocks and its output numbers. */
export class LaneState {
  readonly clocks: Clocks;
  /**
   * Notes for the user about restored state that had another schema. While this is defined, the next save must be a
   * snapshot and not a delta. Otherwise the old cells would stay in storage and be migrated again, by whatever code is
   * deployed next.
   */
  migrationNotes: Set<string> | undefined;
  readonly #steps: StatefulStep[];
  readonly #numbers = new Map<string, number>();
  #hasNewNumbers = false;

  constructor(
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly runners: readonly StepRunner[],
    private readonly writesLetters: boolean,
  ) {
    this.clocks = new Clocks(topology.graph, topology.stages[address.stage].steps);
    this.#steps = runners.flatMap((runner) => stateOf(runner, topology.plan) ?? []);
  }

  /** Takes `count` numbers of a sink, a `forEach` or the dead letters, and returns the first. */
  reserveNumbers(name: string, count: number): number {
    const first = this.#numbers.get(name) ?? 0;
    this.#numbers.set(name, first + count);
    this.#hasNewNumbers = true;
    return first;
  }

  save(all: boolean): Uint8Array | null {
    // A lane of a wide merge sees only its share of the lines, so its own numbers are incomplete. The true ones are
    // kept in its head, and it has nothing else to save.
    if (this.topology.stages[this.address.stage].routing === 'turns') return null;
    const hasFacts = all ? this.#numbers.size > 0 || !this.clocks.isEmpty : this.#hasNewNumbers || this.clocks.changed;
    this.#hasNewNumbers = false;
    if (all) this.migrationNotes = undefined;
    const facts: LaneFacts = { lane: this.address.lane, clocks: this.clocks.save(), numbers: this.#numbers };
    return saveState(this.#steps, all, facts, hasFacts);
  }

  restore(bytes: Uint8Array): void {
    const { lanes } = this.topology.stages[this.address.stage];
    const owns = (group: number) => laneOfGroup(group, lanes) === this.address.lane;
    const { lane, clocks, numbers, migrations } = restoreState<LaneFacts>(bytes, this.#steps, owns);
    for (const { notes } of migrations) this.migrationNotes = new Set([...(this.migrationNotes ?? []), ...notes]);
    this.clocks.restore(clocks);
    for (const { step, outlet } of this.runners) outlet.clock = this.clocks.of(step);
    for (const [name, next] of lane === this.address.lane ? numbers : []) {
      const isOurs = name === LETTERS ? this.writesLetters : this.runners.some(({ step }) => step.name === name);
      if (isOurs) this.#numbers.set(name, Math.max(next, this.#numbers.get(name) ?? 0));
    }
  }
}
