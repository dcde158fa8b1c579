import type { Topology } from '../../engine/topology.js';
import { MIB } from '../../formats/limits.js';
import type { Plan } from '../../planner/plan.js';

/**
 * The time that an epoch should take from being fed to being written. Output, checkpoints, Ctrl-C and the end of the
 * run can each be delayed by this long.
 */
const TARGET_MS = 150;
const FEWEST_RECORDS = 64;
const MOST_RECORDS = 1 << 20;
const MAX_GROWTH = 8;
/**
 * A lane's `mapAsync` calls do not overlap from one epoch to the next, so an epoch needs enough records for several
 * rounds of concurrent calls.
 */
const ROUNDS_OF_CALLS = 4;

/** The split ends a part of an epoch at this many rows from `flatMap`, so that a sudden burst cannot fill the memory. */
export const MOST_FAN_OUT = 32_768;

/**
 * Large epochs spread their fixed cost, but their records must not outlive the young generation of the heap. Projected
 * records wait packed outside it, so their epochs can be larger.
 */
export function mostEpochBytes(plan: Plan | undefined): number {
  if (!plan?.sources.every(({ projection, table }) => projection || table)) return MIB;
  // Each source has a block of this size in memory, and a step that needs whole records makes output as large.
  return plan.sources.length === 1 && plan.sources[0].reads ? 3 * MIB : 2 * MIB;
}

/**
 * Sizes epochs by how long they take: large when records are cheap, small when they are slow. No result depends on it.
 */
export class Pacer {
  records: number;
  readonly #fewest: number;

  constructor(topology: Topology) {
    const calls = topology.graph.steps.map((step) =>
      step.kind === 'mapAsync' ? step.concurrency * topology.stageOf(step).lanes : 0,
    );
    this.#fewest = Math.max(FEWEST_RECORDS, ROUNDS_OF_CALLS * Math.max(...calls));
    this.records = this.#fewest;
  }

  /** Call as an epoch is fed, and call the result when it has been written. */
  time(): (fanOut: number) => void {
    const [records, startMs] = [this.records, performance.now()];
    return (fanOut) => {
      // The parts of one epoch cannot be read in parallel, so the aim is for epochs to have only one.
      const growth = Math.min(MAX_GROWTH, TARGET_MS / (performance.now() - startMs), MOST_FAN_OUT / 2 / fanOut);
      const fitting = records * growth;
      this.records = Math.max(this.#fewest, Math.min(MOST_RECORDS, Math.round(fitting)));
    };
  }
}
