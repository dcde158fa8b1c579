import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { FieldSpec } from './aggregators.js';
import type { ColumnType, Context, Format } from './options.js';
import type { Window } from './windows.js';

/** A step's main output. `route` has one port per branch instead. */
export const OUT = 'out';
export const LATE = 'late';

export interface Input {
  readonly step: Step;
  readonly port: string;
}

type Fn = (record: unknown) => unknown;
type Names = readonly string[];

interface Pairing {
  /** Key fields of the left input and of the right one, equally many. */
  on: readonly [Names, Names];
  combine: (left: unknown, right: unknown) => unknown;
}

/** Each kind of step with its options checked and in one form. An empty `partitionBy` means one global state. */
interface Kinds {
  source: {
    format?: Format;
    columns?: Readonly<Record<string, ColumnType>>;
    parse?: Fn;
    schema?: StandardSchemaV1;
    eventTime?: string | Fn;
    timeUnit: 'ms' | 's';
    latenessMs: number;
  };
  map: { fn: Fn; forwards: Names };
  flatMap: { fn: Fn; forwards: Names };
  filter: { fn: Fn };
  mapAsync: { fn: Fn; forwards: Names; concurrency: number; retries: number };
  route: { fn: Fn; branches: Names };
  union: unknown;
  scan: {
    partitionBy: Names;
    init: () => unknown;
    step: (state: unknown, record: unknown) => unknown;
    forwards: Names;
    ttlMs?: number;
  };
  process: {
    partitionBy: Names;
    init: () => unknown;
    onRecord: (record: unknown, context: Context<unknown, unknown>) => unknown;
    onTimer?: (time: number, context: Context<unknown, unknown>) => unknown;
    forwards: Names;
    ttlMs?: number;
  };
  aggregate: { partitionBy: Names; window: Window; fields: readonly (FieldSpec & { name: string })[] };
  distinct: { partitionBy: Names; ttlMs?: number };
  batch: { size?: number; timeMs?: number };
  join: Pairing & { withinMs: number };
  lookup: Pairing;
  sink: unknown;
  forEach: { fn: (record: unknown, number: number) => unknown; retries: number };
}

export type StepKind = keyof Kinds;

/** What a step does, apart from its place in the graph. */
export type Definition<K extends StepKind = StepKind> = {
  [P in K]: { readonly kind: P; readonly stateless?: boolean } & Readonly<Kinds[P]>;
}[K];

export type Step<K extends StepKind = StepKind> = Definition<K> & {
  /** Unique in the pipeline; `composite/step` inside a composite. */
  readonly name: string;
  /** Full names of the composites around the step, outermost first. */
  readonly composites: Names;
  /** An input's place in this list is its slot. */
  readonly inputs: readonly Input[];
};

export function portsOf(step: Step): Names {
  switch (step.kind) {
    case 'sink':
    case 'forEach':
      return [];
    case 'route':
      return step.branches;
    case 'aggregate':
    case 'join':
    case 'lookup':
      return [OUT, LATE];
    default:
      return [OUT];
  }
}

/** The fields that key the records arriving at `slot`; none for a stateless or global step. */
export function keyFieldsOf(step: Step, slot = 0): Names {
  if ('on' in step) return step.on[slot];
  return 'partitionBy' in step ? step.partitionBy : [];
}

export function isOutput({ kind }: { kind: string }): boolean {
  return kind === 'sink' || kind === 'forEach';
}

/** Whether the step keeps declared state between records. */
export function isStateful(step: Step): boolean {
  return 'partitionBy' in step || 'on' in step || step.kind === 'batch';
}

/**
 * The moves of the clock that a step can notice: those that reach a multiple of the returned milliseconds.
 * 0 is every move, Infinity only the end of input, and undefined none.
 */
export function clockGrainOf(step: Step): number | undefined {
  switch (step.kind) {
    case 'aggregate':
      if (step.window.kind === 'fixed') return commonGrain(step.window.sizeMs, step.window.everyMs);
      return step.window.kind === 'count' ? Infinity : 0;
    case 'batch':
      return step.timeMs === undefined ? Infinity : 0;
    case 'scan':
    case 'distinct':
      return step.ttlMs === undefined ? undefined : 0;
    case 'process':
      return step.ttlMs === undefined && !step.onTimer ? undefined : 0;
    case 'join':
    case 'lookup':
      return 0;
    default:
      return undefined;
  }
}

/** The coarsest grain that serves both. */
export function commonGrain(a: number, b: number): number {
  if (a === 0 || b === 0) return 0;
  if (a === Infinity || b === Infinity) return Math.min(a, b);
  return a % b === 0 ? b : commonGrain(b, a % b);
}
