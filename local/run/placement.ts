import type { Address, Topology } from '../../engine/topology.js';

/** The thread that reads the input and writes the output. Workers count from 0. */
export const MAIN = -1;
/** Past this, more threads only cost memory; lanes share them. */
const MAX_THREADS = 64;

/** Which thread runs which lane. With no workers, the main thread runs them all. */
export class Placement {
  readonly workers: number;
  /** The threads that run a split lane. Any of them can read any epoch. */
  readonly readers: number[];

  constructor(
    private readonly topology: Topology,
    mayUseThreads: boolean,
  ) {
    const { segments, maxRunners } = topology.plan;
    const wanted = Math.min(Math.max(...segments.map((it) => it.parallelism)), maxRunners || Infinity, MAX_THREADS);
    this.workers = mayUseThreads && wanted > 1 ? wanted : 0;
    const splits = segments.filter((it) => it.role === 'split');
    const readers = splits.every((it) => it.parallel) ? Math.max(...splits.map((it) => it.parallelism)) : 1;
    this.readers =
      this.workers > 0 ? Array.from({ length: Math.min(readers, this.workers) }, (_, thread) => thread) : [MAIN];
  }

  threadOf({ stage, lane }: Address): number {
    const { role, lanes } = this.topology.stages[stage];
    if (role === 'merge' || this.workers === 0) return MAIN;
    return (lanes < this.workers ? stage + lane : lane) % this.workers;
  }
}
