import type { Topology } from '../../dist/engine/topology.js';
import type { HandlerOptions } from '../../dist/functions/ports.js';
import { CPU_US, LATENCY_MS, NETWORK_BYTES_PER_MS } from '../../dist/planner/estimate/platform.js';
import type { Call } from '../simulator/meter.js';
import { Simulation } from '../simulator/simulation.js';
import type { Process } from '../simulator/world.js';

export interface Load {
  /** Records a second, spread evenly over the input shards. */
  rate: number;
  recordsPerPut: number;
  record(nowMs: number): object;
}

const BASE_MS: Partial<Record<Call, number>> = {
  invoke: LATENCY_MS.invoke,
  'log.put': LATENCY_MS.kinesis,
  'blobs.get': LATENCY_MS.blobGet,
  'blobs.put': LATENCY_MS.blobPut,
  'sinks.putObject': LATENCY_MS.blobPut,
};

/** A simulation with the estimate's latencies and no faults, whose first source is fed at a steady rate. */
export function drive(topology: Topology, load: Load, options: HandlerOptions = {}): Simulation {
  const busyUntil = new WeakMap<Process, number>();
  const latencyMs = (call: Call, bytes: number): number => {
    const { scheduler, faults } = simulation.world;
    const baseMs = (BASE_MS[call] ?? LATENCY_MS.table) * (0.5 + faults.random.next());
    const process = scheduler.current;
    if (!process || call === 'invoke') return baseMs;
    // One invocation's calls overlap their waits, but share its CPU and its network.
    const nowMs = scheduler.nowMs + process.owedMs;
    const endMs = Math.max(nowMs, busyUntil.get(process) ?? 0) + CPU_US.request / 1000 + bytes / NETWORK_BYTES_PER_MS;
    busyUntil.set(process, endMs);
    return baseMs + endMs - nowMs;
  };
  const timing = { latencyMs, pollMs: LATENCY_MS.poll, timeoutMs: 120_000 };
  const simulation: Simulation = new Simulation(topology, { ...options, timing });
  const { world } = simulation;
  // No oracle looks at this run, so its input need not be kept.
  world.watchWrite = () => undefined;

  const stream = world.aws.stream(topology.plan.sources[0].name);
  const gapMs = (1000 * load.recordsPerPut * stream.shards.length) / load.rate;
  for (const shard of stream.shards) {
    const put = () => {
      const records = Array.from({ length: load.recordsPerPut }, () => load.record(Math.floor(world.scheduler.nowMs)));
      stream.append(shard, Buffer.from(records.map((record) => JSON.stringify(record)).join('\n')));
      world.scheduler.after(gapMs, put);
    };
    // Shards begin at different times, so that their batching windows are not in step.
    world.scheduler.after(world.faults.random.next() * Math.max(gapMs, topology.plan.segments[0].batchTimeMs), put);
  }
  return simulation;
}
