import { createHash } from 'node:crypto';
import type { Graph } from '../pipeline/graph.js';
import { keyFieldsOf, type Step } from '../pipeline/step.js';
import type { Plan } from './plan.js';

/** See `Plan.id`. Parcels refer to sources, steps and edges by their places, so their order counts too. */
export function planId(graph: Graph, plan: Pick<Plan, 'ordering' | 'collapsed' | 'segments'>): string {
  const shape = [
    plan.ordering,
    plan.collapsed,
    graph.sources.map((source) => source.name),
    graph.steps.map(shapeOf),
    graph.edges.map(({ from, port, to, slot }) => [from.name, port, to.name, slot]),
    plan.segments.map((it) => [it.steps, it.routing, it.partitionBy, it.role === 'split' ? 0 : it.parallelism]),
  ];
  return createHash('sha256').update(JSON.stringify(shape)).digest('hex').slice(0, 12);
}

function shapeOf(step: Step): unknown[] {
  const shape = [step.name, step.kind, keyFieldsOf(step, 0), keyFieldsOf(step, 1)];
  if (step.kind !== 'aggregate') return shape;
  const fields = step.fields.map((it) => [it.name, it.kind, 'of' in it && typeof it.of === 'string' ? it.of : null]);
  return [...shape, step.window, fields];
}
