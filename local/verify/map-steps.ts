import { Graph } from '../../pipeline/graph.js';
import type { Step } from '../../pipeline/step.js';

/** A graph of the same shape whose steps are what `change` makes of them. */
export function mapSteps(graph: Graph, change: (step: Step) => Step): Graph {
  // An edge's place is its reader's place in the declaration, which decides the order of branches.
  const declared = new Set([...graph.sources, ...graph.edges.map((edge) => edge.to)]);
  const copies = new Map<Step, Step>();
  for (const step of declared) {
    const inputs = step.inputs.map(({ step: from, port }) => ({ step: copies.get(from) as Step, port }));
    copies.set(step, { ...change(step), inputs });
  }
  return new Graph(graph.name, [...copies.values()]);
}
