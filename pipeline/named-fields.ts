import type { Graph } from './graph.js';
import { keyFieldsOf, passesOn, type Step } from './step.js';

/** The fields of a source's raw records that the pipeline spells out. A header is found and matched by them. */
export interface NamedFields {
  /** The header must have these. */
  required: string[];
  /** These and the required ones. */
  all: string[];
}

export function namedFields(source: Step<'source'>, graph?: Graph): NamedFields {
  const required = new Set(Object.keys(source.columns ?? {}));
  let others: string[] = [];
  // Past a parse function or a schema, names are those of its result.
  if (!source.parse && source.schema) {
    const { shape, entries } = source.schema as { shape?: object; entries?: object };
    others = Object.keys(shape ?? entries ?? {});
  } else if (!source.parse) {
    if (typeof source.eventTime === 'string') required.add(source.eventTime);
    if (graph) others = namedAfter(source, graph);
  }
  return { required: [...required], all: [...new Set([...required, ...others])] };
}

/** What the steps that get the source's records unchanged call their fields. */
function namedAfter(source: Step, graph: Graph): string[] {
  const names: string[] = [];
  const edges = new Set(graph.edgesFrom(source));
  for (const { to, slot } of edges) {
    names.push(...keyFieldsOf(to, slot), ...to.traits.reads.filter((read) => typeof read === 'string'));
    for (const edge of graph.edgesFrom(to)) if (passesOn(to, edge.port)) edges.add(edge);
  }
  return names;
}
