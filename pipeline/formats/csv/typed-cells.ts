import type { ColumnType } from '../../options.js';

/** Why a cell is not of its column's type. */
export class BadCell {
  constructor(readonly problem: string) {}
}

export const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const INTEGER = /^[+-]?\d+$/;
const DECIMAL_COMMA = /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+(e[+-]?\d+)?$/i;
const POINT_OR_THOUSANDS = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;
const GROUPED = /^[+-]?\d[\d.,'\s]+$/;

export const looksNumeric = (cell: string) => NUMBER.test(cell) || DECIMAL_COMMA.test(cell);

/** Reads the cells of one column of one file, in order. */
export function cellReader(type: ColumnType | undefined, delimiter: string): (cell: string) => unknown {
  if (type === undefined || type === 'string') return (cell) => cell;
  const read = type === 'number' ? numberReader(delimiter === ';') : readBoolean;
  return (cell) => {
    const text = cell.trim();
    return text === '' ? null : read(text);
  };
}

function numberReader(decimalCommas: boolean) {
  let hasShownComma = false;
  return (cell: string): number | bigint | BadCell => {
    let text = cell.replace(/^−/, '-');
    if (decimalCommas && DECIMAL_COMMA.test(text)) {
      hasShownComma = true;
      text = text.replaceAll('.', '').replace(',', '.');
    } else if (hasShownComma && POINT_OR_THOUSANDS.test(text)) {
      return new BadCell('may have a decimal point or a thousands point, in a column with decimal commas');
    }
    if (!NUMBER.test(text)) {
      return new BadCell(
        GROUPED.test(text)
          ? 'is not a plain number: thousands separators are not read, and decimal commas only where ";" is the delimiter'
          : 'is not a number',
      );
    }
    const number = Number(text);
    if (!Number.isFinite(number)) return new BadCell('is too large for a number');
    return Number.isSafeInteger(number) || !INTEGER.test(text) ? number : BigInt(text);
  };
}

function readBoolean(text: string): boolean | BadCell {
  if (/^(true|yes|1)$/i.test(text)) return true;
  return /^(false|no|0)$/i.test(text) ? false : new BadCell('is not true, false, yes, no, 1 or 0');
}
