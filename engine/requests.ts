import { keyGroupOf, laneOfGroup } from '../base/key-groups.js';
import { decodeValue } from '../base/values/codec.js';
import { addReplayed, type StepMetrics } from '../pipeline/counts.js';
import type { Edge } from '../pipeline/graph.js';
import type { Chunk } from '../pipeline/input.js';
import type { RequestSignal } from '../pipeline/request.js';
import { isStateful, keyFieldsOf, type Step } from '../pipeline/step.js';
import type { EpochBuffer } from './epoch-buffer.js';
import { NO_PATH, Row } from './position.js';
import type { StepRunner } from './step-runner.js';
import type { Address, Topology } from './topology.js';

export const opensReplay = ([first]: readonly Chunk[]): boolean =>
  first?.kind === 'signal' && first.signal.kind === 'replay';

/** Adds a signal that the split has met at this index. */
export function addRequest(buffer: EpochBuffer, signal: RequestSignal, index: number): void {
  buffer.requests ??= {};
  const { requests } = buffer;
  if (signal.kind === 'erase') requests.erasures = [...(requests.erasures ?? []), ...signal.erasures];
  else if (signal.kind === 'replay') requests.reentries = [];
  else {
    const { kind: _kind, ...reentry } = signal;
    requests.reentries?.push({ ...reentry, index });
  }
}

/** The fields whose hash picks the lane for a record on this edge. None if no step of the stage looks at its key. */
function routedBy(topology: Topology, entry: Edge): string[] {
  const { graph, plan } = topology;
  const stage = topology.stageOf(entry.to);
  const edges = new Set([entry]);
  for (const { to, slot } of edges) {
    if (topology.stageOf(to) !== stage) continue;
    // The steps up to a keyed one forward these fields unchanged, or they would not share its stage.
    const fields = isStateful(to) ? plan.steps.find(({ name }) => name === to.name)?.routedBy : undefined;
    if (fields) return fields.map((field) => keyFieldsOf(to, slot)[keyFieldsOf(to, 0).indexOf(field)]);
    for (const edge of graph.edgesFrom(to)) edges.add(edge);
  }
  return [];
}

/** Queues each replayed record that is this lane's before its step, as if the step before had just sent it. */
export function queueReentries(topology: Topology, address: Address, buffer: EpochBuffer): void {
  const { steps, routing, lanes } = topology.stages[address.stage];
  for (const edge of steps.flatMap((step) => topology.graph.edgesInto(step))) {
    const entering = buffer.requests?.reentries?.filter(
      ({ step, slot }) => step === edge.to.name && slot === edge.slot,
    );
    if (!entering?.length) continue;
    const fields = routing === 'hash' ? routedBy(topology, edge) : [];
    const laneOf = ({ value }: Row) =>
      fields.length > 0 ? laneOfGroup(keyGroupOf(value, fields), lanes) : buffer.epoch % lanes;
    const rows = entering.map(
      ({ index, value, time, origin }) => new Row(index, NO_PATH, decodeValue(value), time, origin),
    );
    buffer.queue(
      edge.id,
      rows.filter((row) => laneOf(row) === address.lane),
    );
  }
}

/** Call before an epoch of replayed records, and what it returns afterwards. That notes which of them were stopped. */
export function tallyReplay(runners: readonly StepRunner[]): () => void {
  const figuresOf = (step: Step, counts: StepMetrics) => {
    const { dead, late, skipped } = counts;
    const drops = step.traits.selectivity === 'at-most-one' && step.kind !== 'source';
    return { dead, late, skipped, dropped: drops ? counts.in - counts.out - dead - skipped : 0 };
  };
  const before = runners.map(({ step, outlet }) => figuresOf(step, outlet.counts));
  return () => {
    for (const [at, { step, outlet }] of runners.entries()) {
      addReplayed(outlet.counts, figuresOf(step, outlet.counts));
      addReplayed(outlet.counts, before[at], -1);
    }
  };
}
