import { groupsOfLane, laneOfGroup } from '../base/key-groups.js';
import { restoreState, type StatefulStep, saveState, saveStateInParts } from '../state/saved-state.js';
import { migrateVersions } from '../state/versions.js';
import { Clocks, type SavedClocks } from './clocks.js';
import { loadSavepoint } from './savepoint/load.js';
import type { Savepoint } from './savepoint/reader.js';
import { statefulStep } from './stateful-step.js';
import type { StepRunner } from './step-runner.js';
import type { Address, Topology } from './topology.js';

/** The name that dead letters are numbered under. No step can have it. */
export const LETTERS = '';

/** What a lane saves besides its steps' state. */
export interface LaneFacts {
  lane: number;
  clocks: SavedClocks;
  /** The next number of each sink and `forEach`, and of the dead letters. */
  numbers: Map<string, number>;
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
    this.#steps = runners.flatMap(({ step, store }) => statefulStep(step, store, topology.plan) ?? []);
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
    this.migrate();
    const hasFacts = all ? this.#numbers.size > 0 || !this.clocks.isEmpty : this.#hasNewNumbers || this.clocks.changed;
    this.#hasNewNumbers = false;
    if (all) this.migrationNotes = undefined;
    return saveState(this.#steps, all, this.#facts(), hasFacts);
  }

  /** A snapshot for a savepoint, in saves of bounded size. No epoch may run until the last has been taken. */
  saveInParts(): Iterable<Uint8Array> {
    this.migrate();
    const steps = this.#steps.filter(({ isCopied }) => !isCopied || this.address.lane === 0);
    return saveStateInParts(steps, this.#facts());
  }

  restore(bytes: Uint8Array): void {
    const { lanes } = this.topology.stages[this.address.stage];
    const owns = (group: number) => laneOfGroup(group, lanes) === this.address.lane;
    const { lane, clocks, numbers, migrations } = restoreState<LaneFacts>(bytes, this.#steps, owns);
    for (const { notes } of migrations) this.migrationNotes = new Set([...(this.migrationNotes ?? []), ...notes]);
    this.#restoreFacts(clocks, lane === this.address.lane ? numbers : new Map());
  }

  /** Reads the pieces that hold this lane's keys, and migrates them. The lane must be new. Its next save is a snapshot. */
  async restoreSavepoint(savepoint: Savepoint, clocks: SavedClocks): Promise<void> {
    const { lanes } = this.topology.stages[this.address.stage];
    await loadSavepoint(savepoint, this.#steps, groupsOfLane(this.address.lane, lanes));
    // Each lane changes its own clocks in place.
    this.#restoreFacts(structuredClone(clocks), savepoint.manifest.numbers);
  }

  /**
   * Puts restored state of a lower `version` through the user's `migrate`, and throws a `MigrationError` if that fails.
   * Call it after the last `restore` and before the first epoch. Saving calls it too.
   */
  migrate(): void {
    migrateVersions(this.#steps);
  }

  #facts(): LaneFacts {
    return { lane: this.address.lane, clocks: this.clocks.save(), numbers: this.#numbers };
  }

  #restoreFacts(clocks: SavedClocks, numbers: ReadonlyMap<string, number>): void {
    this.clocks.restore(clocks);
    for (const { step, outlet } of this.runners) outlet.clock = this.clocks.of(step);
    for (const [name, next] of numbers) {
      const isOurs = name === LETTERS ? this.writesLetters : this.runners.some(({ step }) => step.name === name);
      if (isOurs) this.#numbers.set(name, Math.max(next, this.#numbers.get(name) ?? 0));
    }
  }
}
