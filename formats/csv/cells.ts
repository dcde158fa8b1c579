import { CsvError, parse } from 'csv-parse/sync';
import type { Dialect } from './rows.js';

/** The cells of each row, or undefined for one whose quotes are not in order. No row may be empty. */
export function cellsOf(rows: readonly string[], dialect: Dialect): (string[] | undefined)[] {
  // Splitting is several times as fast as the parser, and gives the same where there is nothing to unquote or trim.
  const needsParser = (row: string) => dialect.padded || row.includes('"');
  const parsed = parseRows(rows.filter(needsParser), dialect).values();
  return rows.map((row) => (needsParser(row) ? parsed.next().value : row.split(dialect.delimiter)));
}

/** Whether a row suits a header. Either may have more cells than the other, if those cells are empty. */
export function fitsUnder(header: readonly string[], cells: readonly string[]): boolean {
  if (cells.length === header.length) return true;
  const surplus = cells.length > header.length ? cells.slice(header.length) : header.slice(cells.length);
  return surplus.every((cell) => cell.trim() === '');
}

/** All in one call; one by one only to find a row that the parser refuses. */
function parseRows(rows: string[], dialect: Dialect): (string[] | undefined)[] {
  if (rows.length === 0) return [];
  const { delimiter, padded } = dialect;
  try {
    const options = { delimiter, record_delimiter: '\n', ltrim: padded, relax_quotes: true, relax_column_count: true };
    const cells: string[][] = parse(rows.join('\n'), options);
    if (cells.length === rows.length) return cells;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
  }
  return rows.length === 1 ? [undefined] : rows.flatMap((row) => parseRows([row], dialect));
}
