import { projectionOf } from '../projection.js';
import { Batch } from '../scan/batch.js';
import * as layout from '../scan/layout.js';
import type { Scanner, ScanRequest } from '../scan/scanner.js';
import { wasm } from '../scan/wasm.js';
import { recordsUnder } from './blocks.js';
import type { Column, Table } from './records.js';

const TYPED_CELLS = { number: layout.CELL_NUMBER, boolean: layout.CELL_BOOLEAN };

/**
 * Scans the plain rows under one header. Decoding a row again is slow, so it scans them whole if many will be needed.
 * It declines a decimal comma until the table has shown one, and with `doubtsPoint` a number such as 1.234.
 */
export function csvScanner(
  { projection, mayNeedWhole, timeField }: ScanRequest,
  table: Table,
  doubtsPoint = table.hasShownComma,
): Scanner | undefined {
  const module = wasm();
  const { columns } = recordsUnder(table);
  if (!module || columns.length * layout.COLUMN_BYTES > layout.SETTINGS_BYTES) return undefined;
  if (columns.some(({ unnamed, type }) => unnamed && type !== 'string')) return undefined;
  // A column without a name is in a record only where it is filled. One before the last name is expected to be, like
  // the index that pandas writes. Those after it come from trailing delimiters, and are expected to be empty.
  const named = columns.findLastIndex(({ unnamed }) => !unnamed) + 1;
  const expected = columns.slice(0, named).sort((a, b) => Number(a.unnamed) - Number(b.unnamed));
  const batch =
    projection && !mayNeedWhole
      ? new Batch(projection, false, timeField)
      : new Batch(projectionOf(expected.map(({ name }) => [name])), true, timeField);

  const settings = Buffer.alloc(columns.length * layout.COLUMN_BYTES);
  for (const [place, column] of columns.entries()) {
    const field = batch.projection.fields.find(({ name }) => name === column.name);
    const isTime = column.name === timeField;
    const slot = field?.slot ?? (isTime ? batch.timeSlot : -1);
    const mustBeEmpty = place >= named && (batch.isWhole || slot >= 0);
    const timeRole = field ? layout.ROLE_VALUE_AND_TIME : layout.ROLE_TIME;
    const at = place * layout.COLUMN_BYTES;
    settings[at + layout.COLUMN_CELL] = mustBeEmpty ? layout.CELL_EMPTY : cellOf(column, slot >= 0);
    settings[at + layout.COLUMN_ROLE] = isTime ? timeRole : layout.ROLE_VALUE;
    settings.writeInt32LE(8 * slot, at + layout.COLUMN_SLOT);
  }
  const { padded, hasShownComma } = table;
  const delimiter = table.delimiter.charCodeAt(0);
  return {
    scan(window) {
      const { mostLines, width } = batch;
      const { scanCsv } = module.exports;
      module.memory.set(settings, layout.SETTINGS);
      const length = module.load(window);
      const count = scanCsv(
        length,
        mostLines,
        width,
        named,
        columns.length,
        delimiter,
        padded,
        hasShownComma,
        doubtsPoint,
      );
      return batch.collect(module, count);
    },
  };
}

/** A typed cell is checked even if it is not wanted, because a bad one makes its row a dead letter. */
function cellOf({ type, unnamed }: Column, isWanted: boolean): number {
  if (type !== 'string') return TYPED_CELLS[type];
  if (!isWanted) return layout.CELL_UNREAD;
  return unnamed ? layout.CELL_FILLED : layout.CELL_STRING;
}
