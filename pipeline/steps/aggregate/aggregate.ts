import type { StateSchema } from '../../../state/schema.js';
import { commonGrain } from '../../clock.js';
import type { CalendarWindow, FixedWindow, Window } from '../../windows.js';
import { type Combining, LATE, OUT, type StepKind, WHOLE_RECORD } from '../kind.js';
import { isObject, type OptionReader } from '../option-reader.js';
import { CalendarGrid } from './calendar-grid.js';
import { countWindows } from './count-windows.js';
import { defineFields, instrumented, readsOf, schemaOfField } from './fields.js';
import { fixedWindows } from './fixed-windows.js';
import { FixedGrid, type Grid } from './grid.js';
import { revisedWindows } from './revised-windows.js';
import { sessionWindows } from './session-windows.js';
import { type Aggregate, isRevised, leadingFieldsOf, type Revisions, Totals } from './totals.js';

export const aggregate: StepKind<Aggregate> = {
  define(read) {
    const partitionBy = read.names('partitionBy');
    const window = read.take<Window>('window', "a window, like tumbling('5s')", (it) => isObject(it) && 'kind' in it);
    return { partitionBy, window, fields: defineFields(read), ...defineRevisions(read, window) };
  },
  traits(options) {
    const { partitionBy, window, fields } = options;
    // A session stores a fold's records to fold them again, perhaps under later code that reads other fields of them.
    const foldsAgain = window.kind === 'session' && fields.some(({ kind }) => kind === 'fold');
    return {
      keys: [partitionBy],
      selectivity: 'any',
      clockGrain: clockGrainOf(options),
      reads: [...fields.flatMap(readsOf), ...(foldsAgain ? [WHOLE_RECORD] : [])],
      storesRecords: true,
      ports: [OUT, LATE],
      passesOn: [LATE],
      forwards: partitionBy,
      backdates: window.kind !== 'count',
      needsEventTime: window.kind === 'count' ? undefined : 'has a time window',
      combines: combiningOf(options),
      schema: { options: storedOptionsOf(options), fields: fields.map(schemaOfField) },
      problems: fields
        .filter(({ name }) => leadingFieldsOf(options).includes(name))
        .map(({ name }) => `its rows already have a field "${name}". Give the aggregate another name.`),
    };
  },
  instrument: ({ fields }, probe) => ({ fields: fields.map((field) => instrumented(field, probe)) }),
  create(options, outlet, store) {
    const { window } = options;
    const totals = new Totals(options, outlet);
    if (window.kind === 'count') return countWindows(window.size, totals, outlet, store);
    if (window.kind === 'session') return sessionWindows(window.gapMs, totals, outlet, store);
    if (isRevised(options)) return revisedWindows(gridOf(window), options, totals, outlet, store);
    return fixedWindows(gridOf(window), totals, outlet, store);
  },
};

function defineRevisions(read: OptionReader, { kind }: Window): Revisions {
  const [earlyMs, allowLateMs] = [
    read.optional('early', read.duration),
    read.optional('allowLate', (key) => read.duration(key, 0)),
  ];
  if (isRevised({ earlyMs, allowLateMs }) && (kind === 'session' || kind === 'count')) {
    read.fail(
      `${earlyMs === undefined ? 'allowLate' : 'early'} is for tumbling, sliding and calendar windows. ` +
        `A ${kind} window has no fixed bounds, so a later row could not say which row it replaces.`,
    );
  }
  if (isRevised({ earlyMs, allowLateMs }) && read.names('partitionBy').includes('emitted')) {
    read.fail('with early or allowLate its rows have a field "emitted", so no key field can have that name.');
  }
  return { earlyMs, allowLateMs };
}

const gridOf = (window: FixedWindow | CalendarWindow): Grid =>
  window.kind === 'fixed' ? new FixedGrid(window) : new CalendarGrid(window);

function clockGrainOf({ window, earlyMs, allowLateMs }: Aggregate): number {
  if (window.kind === 'session') return 0;
  if (window.kind === 'count') return Infinity;
  return [gridOf(window).grainMs, earlyMs ?? Infinity, allowLateMs || Infinity].reduce(commonGrain);
}

/**
 * Schemas are compared, and shown to the user, by the values alone, so those that may be absent say what they are. A
 * zone's rules are left out, because the state does not depend on them.
 */
function storedOptionsOf({ window, earlyMs, allowLateMs }: Aggregate): StateSchema['options'] {
  const labelled = (name: string, ms: number | undefined) => ms !== undefined && { [name]: `${name} ${ms}` };
  if (window.kind === 'session' || window.kind === 'count') return { ...window };
  const revisions = { ...labelled('early', earlyMs), ...labelled('allowLate', allowLateMs) };
  if (window.kind === 'calendar') return { kind: window.kind, unit: window.unit, zone: window.zone, ...revisions };
  const { offsetMs, ...aligned } = window;
  return { ...aligned, ...labelled('offset', offsetMs), ...revisions };
}

/**
 * Only windows on a grid, of fields that are read by name and that give the same bytes however they are grouped. With
 * `allowLate`, each record may have to give a row of its own.
 */
function combiningOf({ window, fields, allowLateMs }: Aggregate): Combining | undefined {
  if (window.kind === 'session' || window.kind === 'count' || allowLateMs) return undefined;
  const combined = fields.flatMap((field): Combining['fields'] => {
    const { kind } = field;
    if (kind === 'count') return [{ how: kind }];
    const how = kind === 'mean' ? 'sum' : kind;
    const combines = how === 'sum' || how === 'min' || how === 'max' || how === 'first' || how === 'last';
    return combines && 'of' in field && typeof field.of === 'string' ? [{ how, of: field.of }] : [];
  });
  return combined.length < fields.length ? undefined : { paneMs: gridOf(window).grainMs, fields: combined };
}
