import type { ColumnType } from '../format.js';

/** Why a cell is not of its column's type. */
export class BadCell {
  constructor(readonly problem: string) {}
}

export const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const INTEGER = /^[+-]?\d+$/;
const DECIMAL_COMMA = /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+(e[+-]?\d+)?$/i;
const POINT_OR_THOUSANDS = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;
const GROUPED = /^[+-]?\d[\d.,'\s]+$/;
const USE_PARSE = 'leave the column a string and convert it in parse';

export const looksNumeric = (cell: string) => NUMBER.test(cell) || DECIMAL_COMMA.test(cell);

type Read = (cell: string) => unknown;

/** What the numbers of a file with ";" as its delimiter have shown so far. Each changes at most once. */
export interface Decimals {
  hasShownComma: boolean;
  hasWarned: boolean;
}

/** Whether reading this cell as a number could change `decimals`, or give a warning. */
export function mayChange(decimals: Decimals, cell: string): boolean {
  const text = cell.trim().replace(/^−/, '-');
  return (
    !decimals.hasShownComma && (DECIMAL_COMMA.test(text) || (!decimals.hasWarned && POINT_OR_THOUSANDS.test(text)))
  );
}

/** A reader for each type of column, for the cells of one file in order. Without `decimals`, commas are not read. */
export function cellReaders(decimals?: Decimals, warn?: (message: string) => void): Record<ColumnType, Read> {
  const typed = (read: Read) => (cell: string) => {
    const text = cell.trim();
    return text === '' ? null : read(text);
  };
  return { string: (cell) => cell, number: typed(numberReader(decimals, warn)), boolean: typed(readBoolean) };
}

function numberReader(decimals?: Decimals, warn?: (message: string) => void) {
  return (cell: string): number | bigint | BadCell => {
    let text = cell.replace(/^−/, '-');
    if (decimals && DECIMAL_COMMA.test(text)) {
      decimals.hasShownComma = true;
      text = text.replaceAll('.', '').replace(',', '.');
    } else if (decimals && POINT_OR_THOUSANDS.test(text)) {
      if (decimals.hasShownComma) {
        return new BadCell(`may have a decimal or a thousands point, in a file with decimal commas; ${USE_PARSE}`);
      }
      if (!decimals.hasWarned)
        warn?.(`took the point in ${text} as a decimal point. If it marks thousands, ${USE_PARSE}.`);
      decimals.hasWarned = true;
    }
    if (!NUMBER.test(text)) {
      return new BadCell(
        GROUPED.test(text)
          ? 'is not a plain number: thousands separators are not read, and decimal commas only where ";" is the delimiter'
          : `is not a number; to read it, ${USE_PARSE}`,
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
