import { UsageError } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Input } from '../../pipeline/step.js';
import { OUT } from '../../pipeline/steps/kind.js';
import { outputOf, type Stream } from '../../pipeline/stream.js';
import type { Table } from '../../pipeline/table.js';
import { findNamed } from '../run/names.js';

/** The type of one record of each source, or of each sink. */
export type ByName = Record<string, unknown>;
export type Records<Types> = { readonly [Name in keyof Types]: readonly Types[Name][] };
export type Streams<Types> = { readonly [Name in keyof Types]: Stream<Types[Name]> };
export type Sources<Types> = { readonly [Name in keyof Types]: Stream<Types[Name]> | Table<Types[Name]> };

const nameOf = ({ step, port }: Input) => (port === OUT ? step.name : `${step.name}.${port}`);

/**
 * Throws unless each stream is the one that its name stands for, since the test's types would then be wrong. Streams
 * are compared by name, so that those of a pipeline also serve for a copy of it with steps swapped.
 */
export function checkStreams(graph: Graph, sources: object = {}, sinks: object = {}): void {
  const check = (option: string, name: string, stream: unknown, expected: string) => {
    const given = nameOf(outputOf(stream, name));
    if (given !== expected)
      throw new UsageError(`${option}.${name} must be the stream of "${expected}", not of "${given}".`);
  };
  for (const [name, stream] of Object.entries(sources)) {
    check('sources', name, stream, graph.sources[findNamed('source', name, graph.sources)].name);
  }
  for (const [name, stream] of Object.entries(sinks)) {
    check('sinks', name, stream, nameOf(graph.sinks[findNamed('sink', name, graph.sinks)].inputs[0]));
  }
}
