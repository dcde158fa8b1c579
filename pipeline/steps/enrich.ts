import { hasNullField, keyIdOf } from '../../base/keys.js';
import { counted } from '../../base/words.js';
import { addMissing } from '../counts.js';
import { checkForwards, settled } from './checks.js';
import type { Names, StepKind } from './kind.js';

export interface Enrich {
  /** The record's fields that hold the table's key. With none, `combine` is given all rows. */
  on: Names;
  combine: (record: unknown, found: unknown) => unknown;
  forwards: Names;
  table: { name: string; key: Names };
}

const UNFINISHED = 'dropped a snapshot of its table that was never finished, and kept the rows that it had.';

export const enrich: StepKind<Enrich> = {
  define(read, [, { name, traits }]) {
    const key = traits.tableKey ?? read.fail(`"${name}" is a stream, and enrich takes a table from pipeline.table().`);
    const on = read.optional('on', (option) => read.names(option));
    if (on && on.length !== key.length) {
      read.fail(`on names ${counted(on.length, 'field')}, but the key of table "${name}" is ${key.join(', ')}.`);
    }
    return { on: on ?? [], combine: read.fn('combine'), forwards: read.names('forwards'), table: { name, key } };
  },
  traits: ({ on, combine, forwards, table }) => ({
    keys: on.length > 0 ? [on, table.key] : undefined,
    readsTable: on.length > 0 ? 'by key' : 'whole',
    selectivity: 'exactly-one',
    clockGrain: undefined,
    reads: [...forwards, { fn: combine, parameter: 0 }],
    forwards,
    followsFirstInput: true,
  }),
  instrument: ({ combine }, probe) => ({ combine: probe.returning(combine) }),
  create({ on, combine, forwards, table }, outlet, store) {
    const rows = store.tableRows('rows');

    function rowFor(record: unknown): unknown {
      const key = outlet.keyOf(record);
      if (hasNullField(key)) return undefined;
      const row = rows.get(key);
      if (row === undefined) addMissing(outlet.counts, 'row', table.name);
      return row;
    }

    return {
      onRecord({ value, time, origin }) {
        const result = settled(combine(value, on.length > 0 ? rowFor(value) : rows.all));
        checkForwards(forwards, value, result);
        outlet.emit(outlet.snapshot(result), time, origin);
      },
      // The rows of a snapshot that is still being received are not the table's yet.
      describe: (key) => (rows.get(key) === undefined ? undefined : { state: rows.get(key) }),
      onTableChange(change) {
        if (change.kind === 'close') rows.closePart(change.isLast);
        else if (change.kind === 'open') {
          if (!rows.openPart(change.id, change.part)) outlet.counts.hint ??= UNFINISHED;
        } else if (change.kind === 'put') rows.put(keyIdOf(change.row, table.key), change.row, outlet.stamp());
        else rows.delete(keyIdOf(change.row, table.key));
      },
    };
  },
};
