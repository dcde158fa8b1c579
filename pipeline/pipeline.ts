import { PipelineError } from '../base/errors.js';
import type { Graph } from './graph.js';
import type { SourceOptions, UnpackOptions } from './options.js';
import { copyOverridden, type OverrideOf } from './override.js';
import { Scope } from './scope.js';
import { Stream } from './stream.js';
import { Table, type TableOptions, type UnpackedTableOptions } from './table.js';
import { traverse, type Visitor } from './traverse.js';
import { type ValidateOptions, validated } from './validate.js';

/** Registered, so that a pipeline is still recognised when it was built by a bundled copy of this package. */
const SCOPE = Symbol.for('shardline.scope');
const scopeOf = (pipeline: unknown) => (pipeline as { [SCOPE]?: Scope } | null | undefined)?.[SCOPE];

export interface Override<In = unknown> extends OverrideOf<Pipeline, In> {}

type Text = { format: 'text' };
type WithSchema = { schema: object };
type Validated<T, Raw> = Omit<SourceOptions<T>, 'parse'> & WithSchema & { parse(raw: Raw): unknown };
type ValidatedTable<Row, Raw> = Omit<TableOptions<Row>, 'parse'> & WithSchema & { parse(raw: Raw): unknown };

/** What is computed, written as if one thread did it. Where and how wide it runs is the config's business. */
export class Pipeline {
  readonly #scope = new Scope();

  constructor(readonly name: string) {
    if (typeof name !== 'string' || name === '') {
      throw new PipelineError(["A pipeline needs a name, like new Pipeline('suspects')."]);
    }
    Object.defineProperty(this, SCOPE, { value: this.#scope });
  }

  /** With a schema, `unpack` and `parse` may give anything: the schema's output is the record. */
  source<T, V = string>(name: string, options: UnpackOptions<T, string, V, unknown> & WithSchema & Text): Stream<T>;
  source<T, V = unknown>(name: string, options: UnpackOptions<T, unknown, V, unknown> & WithSchema): Stream<T>;
  source<T, V = string>(name: string, options: UnpackOptions<T, string, V> & Text): Stream<T>;
  source<T, V = unknown>(name: string, options: UnpackOptions<T, unknown, V>): Stream<T>;
  source<T>(name: string, options: Validated<T, string> & Text): Stream<T>;
  source<T>(name: string, options: Validated<T, unknown>): Stream<T>;
  /** Lines of text, each a string unless `parse` turns it into something else. */
  source<T = string>(name: string, options: SourceOptions<T, string> & Text): Stream<T>;
  source<T = Record<string, unknown>>(name: string, options?: SourceOptions<T, unknown>): Stream<T>;
  source<T>(name: string, options?: object): Stream<T> {
    return new Stream(this.#scope, this.#scope.add('source', name, [], options));
  }

  /** A source that holds the latest row of each key, for `enrich`. It has no clock, and never holds one back. */
  table<Row, V = string>(
    name: string,
    options: UnpackedTableOptions<Row, string, V, unknown> & WithSchema & Text,
  ): Table<Row>;
  table<Row, V = unknown>(
    name: string,
    options: UnpackedTableOptions<Row, unknown, V, unknown> & WithSchema,
  ): Table<Row>;
  table<Row, V = string>(name: string, options: UnpackedTableOptions<Row, string, V> & Text): Table<Row>;
  table<Row, V = unknown>(name: string, options: UnpackedTableOptions<Row, unknown, V>): Table<Row>;
  table<Row>(name: string, options: ValidatedTable<Row, string> & Text): Table<Row>;
  table<Row>(name: string, options: ValidatedTable<Row, unknown>): Table<Row>;
  table<Row>(name: string, options: TableOptions<Row, string> & Text): Table<Row>;
  table<Row = Record<string, unknown>>(name: string, options: TableOptions<Row>): Table<Row>;
  table<Row>(name: string, options: object): Table<Row> {
    return new Table(this.#scope.add('table', name, [], options));
  }

  /** Throws a `PipelineError` whose `problems` list everything that is wrong with the graph. */
  validate(options: ValidateOptions = {}): void {
    graphOf(this, options);
  }

  /** Visits every step after its inputs, entering and leaving composites. */
  traverse(visitor: Visitor): void {
    traverse(this.#scope.steps, visitor);
  }

  /** A copy of this pipeline in which the steps that `match` picks are replaced. */
  override<In = unknown>(override: Override<In>): Pipeline {
    const copy = new Pipeline(this.name);
    copyOverridden(this.#scope.steps, override, copy, copy.#scope);
    return copy;
  }
}

export function isPipeline(value: unknown): value is Pipeline {
  return scopeOf(value) !== undefined;
}

/** The pipeline's graph, validated. */
export function graphOf(pipeline: Pipeline, options: ValidateOptions = {}): Graph {
  const scope = scopeOf(pipeline);
  if (!scope) throw new PipelineError(['Expected a Pipeline, made with new Pipeline(name).']);
  return validated(pipeline.name, scope.steps, options);
}
