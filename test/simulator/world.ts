import type { CommitReport, HealthReport } from '../../dist/functions/ports.js';
import type { Chunk } from '../../dist/pipeline/input.js';
import type { FakeAws } from './fake-aws.js';
import type { Faults } from './faults.js';
import type { Call, Meter } from './meter.js';
import type { Scheduler } from './scheduler.js';

/** One invocation, or one run of a command. */
export interface Process {
  fn: string;
  container: { dead: boolean };
  /** CPU time that it has used since its last call, and has yet to wait out. */
  owedMs: number;
  /** What it has fed a split lane and not yet tried to commit. */
  chunks?: Map<string, readonly Chunk[]>;
  /** Ends the container, and fails the invocation. */
  crash(): void;
}

export interface Timing {
  latencyMs(call: Call, bytes: number): number;
  /** CPU time of an invocation, apart from what user code spends with `Simulation.spend`. */
  cpuMs(fn: string, records: number, bytes: number): number;
  /** How often a poller that has caught up looks at its shard. */
  pollMs: number;
  timeoutMs: number;
  tickMs: number;
}

/** What the parts of one simulation share. */
export interface World {
  scheduler: Scheduler<Process>;
  aws: FakeAws;
  faults: Faults;
  meter: Meter;
  timing: Timing;
  /** Invocations that have neither ended nor been killed. */
  running: Set<Process>;
  /** What invocations threw. */
  errors: unknown[];
  commits: (CommitReport & { atMs: number })[];
  health: HealthReport[];
  warnings: string[];
  nonces: number;
  /** Called as a process sends a write; returns what to call if the write takes effect. */
  watchWrite(process: Process, key: string, version: number): (() => void) | undefined;
}
