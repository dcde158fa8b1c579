import { Graph } from './graph.js';
import type { Step } from './step.js';

/** A graph of the same shape whose steps are what `change` makes of them. */
export function mapSteps(graph: Graph, change: (step: Step) => Step): Graph {
  // The order of the edges follows the order in which their readers were declared. The copy must be declared in the
  // same order, because that decides the order of branches.
  const declared = new Set([...graph.sources, ...graph.edges.map((edge) => edge.to)]);
  const copies = new Map<Step, Step>();
  for (const step of declared) {
    const inputs = step.inputs.map(({ step: from, port }) => ({ step: copies.get(from) as Step, port }));
    copies.set(step, { ...change(step), inputs });
  }
  return new Graph(graph.name, [...copies.values()]);
}
