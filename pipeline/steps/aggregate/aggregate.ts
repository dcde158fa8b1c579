import { type Aggregators, aggregators, type FieldSpec } from '../../aggregators.js';
import { commonGrain } from '../../clock.js';
import type { Window } from '../../windows.js';
import { type Combining, LATE, OUT, type Probe, type Read, readOf, type StepKind, WHOLE_RECORD } from '../kind.js';
import { isFunction, isObject, type OptionReader } from '../option-reader.js';
import { countWindows } from './count-windows.js';
import { fixedWindows } from './fixed-windows.js';
import { sessionWindows } from './session-windows.js';
import { type Aggregate, type Field, leadingFieldsOf, Totals } from './totals.js';

export const aggregate: StepKind<Aggregate> = {
  define: (read) => ({
    partitionBy: read.names('partitionBy'),
    window: read.take<Window>('window', "a window, like tumbling('5s')", (it) => isObject(it) && 'kind' in it),
    fields: defineFields(read),
  }),
  traits(options) {
    const { partitionBy, window, fields } = options;
    // A session stores a fold's records to fold them again, perhaps under later code that reads other fields of them.
    const foldsAgain = window.kind === 'session' && fields.some(({ kind }) => kind === 'fold');
    return {
      keys: [partitionBy],
      selectivity: 'any',
      clockGrain: clockGrainOf(window),
      reads: [...fields.flatMap(readsOf), ...(foldsAgain ? [WHOLE_RECORD] : [])],
      storesRecords: true,
      ports: [OUT, LATE],
      passesOn: [LATE],
      forwards: partitionBy,
      needsEventTime: window.kind === 'count' ? undefined : 'has a time window',
      combines: combiningOf(options),
      schema: {
        options: { ...window },
        fields: fields.map((it) => [it.name, it.kind, 'of' in it && typeof it.of === 'string' ? it.of : null]),
      },
      problems: fields
        .filter(({ name }) => leadingFieldsOf(options).includes(name))
        .map(({ name }) => `its rows already have a field "${name}". Give the aggregate another name.`),
    };
  },
  instrument: ({ fields }, probe) => ({ fields: fields.map((field) => instrumented(field, probe)) }),
  create(options, outlet, store) {
    const { window } = options;
    const totals = new Totals(options, outlet);
    if (window.kind === 'fixed') return fixedWindows(window, totals, outlet, store);
    if (window.kind === 'count') return countWindows(window.size, totals, outlet, store);
    return sessionWindows(window.gapMs, totals, outlet, store);
  },
};

function defineFields(read: OptionReader): Field[] {
  const specs = read.fn<(a: Aggregators<unknown>) => unknown>('fields')(aggregators);
  if (!isObject(specs)) read.fail('fields must return an object, like (a) => ({ total: a.count() }).');
  return Object.entries(specs as Record<string, FieldSpec | undefined>).map(([name, spec]) => {
    if (!spec || !Object.hasOwn(aggregators, spec.kind))
      read.fail(`field "${name}" is not an aggregate like a.count().`);
    if ('of' in spec && typeof spec.of !== 'string' && !isFunction(spec.of)) {
      read.fail(`field "${name}": a.${spec.kind}() takes a field name or a function.`);
    }
    if (spec.kind === 'fold' && !(isFunction(spec.init) && isFunction(spec.add))) {
      read.fail(`field "${name}": a.fold() takes the functions init and add.`);
    }
    return { ...spec, name };
  });
}

function clockGrainOf(window: Window): number {
  if (window.kind === 'fixed') return commonGrain(window.sizeMs, window.everyMs);
  return window.kind === 'count' ? Infinity : 0;
}

/** Only fixed windows, of fields that are read by name and that give the same bytes however they are grouped. */
function combiningOf({ window, fields }: Aggregate): Combining | undefined {
  const combined = fields.flatMap((field): Combining['fields'] => {
    const { kind } = field;
    if (kind === 'count') return [{ how: kind }];
    if (kind === 'fold' || kind === 'collect' || kind === 'countDistinct' || typeof field.of !== 'string') return [];
    return [{ how: kind === 'mean' ? 'sum' : kind, of: field.of }];
  });
  if (window.kind !== 'fixed' || combined.length < fields.length) return undefined;
  return { paneMs: clockGrainOf(window), fields: combined };
}

function readsOf(field: Field): Read[] {
  if (field.kind === 'fold') return [{ fn: field.add, parameter: 1 }];
  return 'of' in field ? [readOf(field.of)] : [];
}

function instrumented(field: Field, probe: Probe): Field {
  if ('of' in field && typeof field.of === 'function') return { ...field, of: probe.returning(field.of) };
  if (field.kind !== 'fold') return field;
  const { init, add, result } = field;
  return { ...field, init: probe.returning(init), add: probe.folding(add), result: result && probe.finishing(result) };
}
