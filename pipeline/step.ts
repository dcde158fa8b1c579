import type { StateSchema } from '../state/schema.js';
import type { KeyedStore } from '../state/store.js';
import { type Names, type Operator, OUT, type Outlet, type Probe, type StepKind, type Traits } from './steps/kind.js';
import { OptionReader } from './steps/option-reader.js';
import { STEP_KINDS } from './steps/registry.js';
import { defineTable } from './steps/source.js';

export type KindName = keyof typeof STEP_KINDS;

export interface Input {
  readonly step: Step;
  readonly port: string;
}

/**
 * The property in which a stream or a table keeps its `Input`, so that it is not part of the API. Registered, so that
 * the testing kit can read a stream that another copy of this package built.
 */
export const OUTPUT = Symbol.for('shardline.output');

/** What a step does, apart from its place in the graph: its kind, its options, and the traits that follow from them. */
export type Definition<K extends KindName = KindName> = {
  [P in K]: Readonly<ReturnType<(typeof STEP_KINDS)[P]['define']>> & {
    readonly kind: P;
    readonly stateless: boolean;
    readonly traits: Traits;
  };
}[K];

export type Step<K extends KindName = KindName> = Definition<K> & {
  /** Unique in the pipeline; `composite/step` inside a composite. */
  readonly name: string;
  /** Full names of the composites around the step, outermost first. */
  readonly composites: Names;
  /** An input's place in this list is its slot. */
  readonly inputs: readonly Input[];
};

/** A step's options are those of its own kind, which the compiler cannot follow through the union. */
const kindOf = (name: KindName) => STEP_KINDS[name] as unknown as StepKind<object>;

/** Checks what the user wrote for a step, and puts it in the one form that the engine reads. */
export function define(
  method: KindName | 'table',
  name: string,
  inputs: readonly Input[],
  written: object = {},
): Definition {
  const kind = method === 'table' ? 'source' : method;
  const before = inputs.map(({ step }) => step);
  const read = new OptionReader(name, written as Record<string, unknown>);
  const options = method === 'table' ? defineTable(read) : kindOf(kind).define(read, before);
  read.refuseOthers();
  const stateless = 'stateless' in written && written.stateless === true;
  return { ...options, kind, stateless, traits: kindOf(kind).traits(options) } as Definition;
}

/** Undefined for the steps that the engine runs without an operator: sources, sinks, `mapAsync` and `forEach`. */
export const createOperator = (step: Step, outlet: Outlet, store: KeyedStore): Operator | undefined =>
  kindOf(step.kind).create?.(step, outlet, store);

/** The step, with its functions wrapped by the probe. */
export const instrumented = (step: Step, probe: Probe): Step => ({
  ...step,
  ...kindOf(step.kind).instrument(step, probe),
});

export const portsOf = ({ traits }: Step): Names => traits.ports ?? [OUT];

/** Whether a record that leaves by this port is one that came in, unchanged. */
export const passesOn = ({ traits }: Step, port: string): boolean => traits.passesOn?.includes(port) ?? false;

/** The fields that key the records arriving at `slot`; none for a stateless or global step. */
export const keyFieldsOf = ({ traits: { keys } }: Step, slot = 0): Names => keys?.[slot] ?? keys?.[0] ?? [];

/** Whether the step keeps declared state between records. */
export const isStateful = ({ traits }: Step): boolean => traits.keys !== undefined;

export const isTable = ({ traits }: Step): boolean => traits.tableKey !== undefined;

/** The table that the step reads, if it reads one. */
export const tableOf = (step: Step): Step | undefined => step.traits.readsTable && step.inputs[1].step;

/** Whether state is stored under the step's name. A table's rows are stored under its own, and not its readers'. */
export const namesState = (step: Step): boolean => isTable(step) || (isStateful(step) && !tableOf(step));

export const isOutput = ({ kind }: { kind: string }): boolean => kind === 'sink' || kind === 'forEach';

/** Whether its functions are awaited. They may then be slow, and may do I/O. */
export const awaits = ({ kind }: Step): boolean => kind === 'mapAsync' || kind === 'forEach';

export function schemaOf(step: Step): StateSchema {
  const { tableKey } = step.traits;
  if (tableKey) return { kind: 'table', keys: [tableKey, tableKey] };
  const schema: StateSchema = {
    kind: step.kind,
    keys: [keyFieldsOf(step, 0), keyFieldsOf(step, 1)],
    ...step.traits.schema,
  };
  if (step.traits.keys?.length !== 2) return schema;
  const [left, right] = step.inputs.map(streamsInto);
  return { ...schema, sides: [left.filter((it) => !right.includes(it)), right.filter((it) => !left.includes(it))] };
}

/** The names of the input's stream and of all the streams that lead to it. */
function streamsInto(input: Input): string[] {
  const inputs = new Set([input]);
  for (const { step } of inputs) for (const earlier of step.inputs) inputs.add(earlier);
  return [...new Set([...inputs].map(({ step, port }) => (port === OUT ? step.name : `${step.name}.${port}`)))];
}
