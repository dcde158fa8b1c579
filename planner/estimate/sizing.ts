import { DEFAULT_FORMAT, FORMATS } from '../../formats/registry.js';
import type { Edge, Graph } from '../../pipeline/graph.js';
import { passesOn, type Step, tableOf } from '../../pipeline/step.js';
import { reshapes } from '../../pipeline/steps/source.js';
import { MAX_LANES } from '../config/config.js';
import type { Plan, Segment } from '../plan.js';
import { functionsOf } from '../traits.js';
import { CPU_US, QUOTAS, sum } from './platform.js';
import { DEFAULT_CPU_US, type Flows, type Workload } from './workload.js';

/** The most that sizing lets a shard or a lane be loaded, to leave room for bursts and for catching up. */
export const MOST_LOAD = 0.7;

/**
 * A segment with as many lanes as the rate needs. If a collapsed plan still needs only one lane, this is the whole
 * plan.
 */
export interface Sized {
  segment: Segment;
  steps: Step[];
  lanes: number;
  /** The fewest lanes that would do. */
  needed: number;
  /** Seconds of one vCPU that its records take each second, over all lanes. */
  cpu: number;
  /** Shards' worth of input; 0 unless it is a split. */
  intake: number;
  /** How many fields its rows have, if it is a split that sends its large batches projected. */
  projectedFields: number | undefined;
  edgesIn: Edge[];
  edgesOut: Edge[];
}

export const isSplit = ({ segment }: Sized) => segment.role === 'split';
export const feeds = (from: Sized, to: Sized) => from.edgesOut.some((edge) => to.edgesIn.includes(edge));
/**
 * Whether each invocation of `from` sends to only one lane of `to`. A split's invocation is one epoch, and an epoch
 * goes to one round-robin lane, unless the lanes have a copy of a table.
 */
export const takesTurns = (from: Sized, to: Sized) =>
  isSplit(from) && to.segment.routing === 'round-robin' && !to.steps.some(tableOf);

const givesAsRead = (step: Step, port: string): boolean =>
  step.kind === 'source' || (passesOn(step, port) && step.inputs.every((it) => givesAsRead(it.step, it.port)));

/** Whether the edge carries a source's records, unchanged. */
export const isAsRead = ({ from, port }: Edge): boolean => givesAsRead(from, port);

/** As in the engine: a split that sends on less of its input than this sends it whole. */
const MIN_SHARE_SENT = 1 / 8;

function projectedFieldsOf(plan: Plan, [source, ...steps]: Step[], edgesOut: Edge[], flows: Flows): number | undefined {
  if (source.kind !== 'source' || reshapes(source)) return undefined;
  const projection = plan.sources.find(({ name }) => name === source.name)?.projection;
  const isProjected =
    FORMATS[source.format ?? DEFAULT_FORMAT].holdsJson &&
    projection?.wholeAt.every((name) => steps.some((step) => step.name === name)) &&
    flows.along(edgesOut.filter(isAsRead)).perS >= MIN_SHARE_SENT * flows.into(source).perS;
  return isProjected ? projection?.paths.length : undefined;
}

export function sizedSegments(plan: Plan, graph: Graph, flows: Flows, workload: Workload): Sized[] {
  const projectedEdges = new Set<Edge>();
  const takingUs = (edge: Edge) => {
    if (edge.to.kind !== 'sink') return CPU_US.recordIn[projectedEdges.has(edge) ? 'projected' : 'whole'];
    return CPU_US.merged[plan.sinks.find(({ name }) => name === edge.to.name)?.type === 's3' ? 's3' : 'other'];
  };
  const size = (segment: Segment): Sized => {
    const steps = graph.steps.filter((step) => segment.steps.includes(step.name));
    const edgesIn = graph.edges.filter(({ from, to }) => steps.includes(to) && !steps.includes(from));
    const edgesOut = graph.edges.filter(({ from, to }) => steps.includes(from) && !steps.includes(to));
    const read = steps[0].kind === 'source' ? flows.into(steps[0]).perS : 0;
    const stepUs = (step: Step) => workload.cpuUs.get(step.name) ?? (functionsOf(step).length > 0 ? DEFAULT_CPU_US : 0);
    const projectedFields = projectedFieldsOf(plan, steps, edgesOut, flows);
    if (projectedFields !== undefined) for (const edge of edgesOut.filter(isAsRead)) projectedEdges.add(edge);
    const isEncoded = (edge: Edge) => edge.to.kind === 'sink' || !isAsRead(edge);
    const cpuUs = [
      read * (CPU_US.put / workload.recordsPerPut + CPU_US.read[projectedFields === undefined ? 'whole' : 'projected']),
      ...edgesIn.map((edge) => flows.along([edge]).perS * takingUs(edge)),
      ...steps.map((step) => flows.into(step).perS * stepUs(step)),
      flows.along(edgesOut.filter(isEncoded)).perS * CPU_US.recordOut,
    ];
    const cpu = sum(cpuUs) / 1e6;
    const intake = Math.max(
      read / workload.recordsPerPut / QUOTAS.shardRecordsPerS,
      (read * workload.recordBytes) / QUOTAS.shardBytesPerS,
    );
    const most = !segment.parallel ? 1 : segment.role === 'split' ? Infinity : MAX_LANES;
    const needed = Math.min(most, Math.max(1, Math.ceil(Math.max(cpu, intake) / MOST_LOAD)));
    return {
      segment,
      steps,
      lanes: Math.max(needed, segment.parallelism),
      needed,
      cpu,
      intake,
      projectedFields,
      edgesIn,
      edgesOut,
    };
  };

  const sized = plan.segments.map(size);
  if (!plan.collapsed || sized.some(({ lanes }) => lanes > 1)) return sized;
  return [
    size({ ...plan.segments[0], name: plan.pipeline, parallel: false, steps: plan.steps.map((step) => step.name) }),
  ];
}
