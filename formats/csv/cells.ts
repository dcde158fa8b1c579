import { CsvError, parse } from 'csv-parse/sync';
import type { Dialect } from './rows.js';

const [QUOTE, SPACE] = Buffer.from('" ');

/** The cells of a row that is not empty, or undefined if its quotes are not in order. */
export function cellsOf(row: string, dialect: Dialect): string[] | undefined {
  // Splitting is many times as fast as the parser, which is left with the rows that are out of the ordinary.
  return splitRow(row, dialect) ?? parseRow(row, dialect);
}

/** Whether a row suits a header. Either may have more cells than the other, if those cells are empty. */
export function fitsUnder(header: readonly string[], cells: readonly string[]): boolean {
  if (cells.length === header.length) return true;
  const surplus = cells.length > header.length ? cells.slice(header.length) : header.slice(cells.length);
  return surplus.every((cell) => cell.trim() === '');
}

/** Undefined for a bad quote, a line break outside quotes, or padding that is not just spaces. */
function splitRow(row: string, { delimiter, padded }: Dialect): string[] | undefined {
  const cells: string[] = [];
  const spansLines = row.includes('\n');
  for (let at = 0, end = 0; end < row.length; at = end + 1) {
    while (padded && row.charCodeAt(at) === SPACE) at++;
    if (row.charCodeAt(at) === QUOTE) {
      const firstQuote = row.indexOf('"', at + 1);
      end = firstQuote + 1;
      while (end > 0 && row.charCodeAt(end) === QUOTE) end = row.indexOf('"', end + 1) + 1;
      if (end === 0 || (end < row.length && row[end] !== delimiter)) return undefined;
      const cell = row.slice(at + 1, end - 1);
      cells.push(firstQuote === end - 1 ? cell : cell.replaceAll('""', '"'));
    } else {
      end = row.indexOf(delimiter, at);
      if (end < 0) end = row.length;
      const cell = row.slice(at, end);
      if ((padded && /^\s/.test(cell)) || (spansLines && cell.includes('\n'))) return undefined;
      cells.push(cell);
    }
  }
  return cells;
}

function parseRow(row: string, { delimiter, padded }: Dialect): string[] | undefined {
  try {
    const options = { delimiter, record_delimiter: '\n', ltrim: padded, relax_quotes: true, relax_column_count: true };
    const rows: string[][] = parse(row, options);
    return rows.length === 1 ? rows[0] : undefined;
  } catch (error) {
    if (error instanceof CsvError) return undefined;
    throw error;
  }
}
