import { type KeyId, keyObjectOf } from '../../pipeline/keys.js';
import { keyFieldsOf, type Step } from '../../pipeline/step.js';
import { Clocks } from './clocks.js';
import { keyGroupOf, laneOfGroup } from './key-groups.js';
import { restoreState, type StepTable, saveState } from './saved-state.js';
import type { Station } from './station.js';
import type { Address, Topology } from './topology.js';

/** The name that dead letters are numbered under. No step can have it. */
export const LETTERS = '';

/** All that a lane remembers between epochs: its steps' tables, its clocks and its output numbers. */
export class Memory {
  readonly clocks: Clocks;
  /**
   * What there is to say about state that was stored under another schema. It is defined until the next snapshot,
   * which must come before any delta: the old cells would otherwise be migrated again, by whatever code comes next.
   */
  migrationNotes: Set<string> | undefined;
  readonly #tables: StepTable[];
  readonly #numbers = new Map<string, number>();
  readonly #routedBy: Map<string, string[]>;
  #hasNewNumbers = false;
  #isRestored = false;

  constructor(
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly stations: readonly Station[],
    private readonly writesLetters: boolean,
  ) {
    this.clocks = new Clocks(topology.graph, topology.stages[address.stage].steps);
    this.#tables = stations.flatMap(({ step, operator }) =>
      operator?.table ? [{ step, table: operator.table, migrate: operator.migrate }] : [],
    );
    this.#routedBy = new Map(topology.plan.steps.map((step) => [step.name, step.routedBy]));
  }

  /** Takes `count` numbers of a sink, a `forEach` or the dead letters, and returns the first. */
  draw(name: string, count: number): number {
    const first = this.#numbers.get(name) ?? 0;
    this.#numbers.set(name, first + count);
    this.#hasNewNumbers = true;
    return first;
  }

  save(all: boolean): Uint8Array | null {
    // A lane of a wide merge sees only its share of the lines, so only its head has numbers worth keeping.
    if (this.topology.stages[this.address.stage].routing === 'turns') return null;
    const hasFacts = all ? this.#numbers.size > 0 || !this.clocks.isEmpty : this.#hasNewNumbers || this.clocks.changed;
    this.#hasNewNumbers = false;
    if (all) this.migrationNotes = undefined;
    const facts = { lane: this.address.lane, clocks: this.clocks.save(), numbers: this.#numbers };
    return saveState(this.#tables, all, facts, hasFacts);
  }

  restore(bytes: Uint8Array): void {
    const { lane, clocks, numbers, migrations } = restoreState(bytes, this.#tables, (step, id) => this.#owns(step, id));
    for (const { notes } of migrations) this.migrationNotes = new Set([...(this.migrationNotes ?? []), ...notes]);
    this.clocks.restore(clocks);
    for (const [name, next] of lane === this.address.lane ? numbers : []) {
      const isOurs = name === LETTERS ? this.writesLetters : this.stations.some(({ step }) => step.name === name);
      if (isOurs) this.#numbers.set(name, Math.max(next, this.#numbers.get(name) ?? 0));
    }
    this.#isRestored = true;
  }

  /** Before an epoch. Restoring leaves this for later so that a long chain pays for it once. */
  settle(): void {
    if (!this.#isRestored) return;
    this.#isRestored = false;
    for (const { step, outlet, operator } of this.stations) {
      outlet.clock = this.clocks.of(step);
      operator?.reindex?.();
    }
  }

  #owns(step: Step, id: KeyId): boolean {
    const { lanes } = this.topology.stages[this.address.stage];
    if (lanes === 1) return true;
    const group = keyGroupOf(keyObjectOf(id, keyFieldsOf(step)), this.#routedBy.get(step.name) ?? []);
    return laneOfGroup(group, lanes) === this.address.lane;
  }
}
