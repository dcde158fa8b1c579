import { LF } from '../framing.js';
import type { CsvRecords } from './records.js';
import { mayChange } from './typed-cells.js';

const [QUOTE, SEMICOLON, COMMA, POINT, ZERO, NINE] = Buffer.from('";,.09');

/** Whether a number in these plain rows could be the file's first with a decimal comma, or the first to be warned of. */
export function mayChangeDecimals(rows: Buffer, { decimals, columns }: CsvRecords): boolean {
  if (!decimals || decimals.hasShownComma) return false;
  const watchesPoints = !decimals.hasWarned;
  if (!rows.includes(COMMA) && !(watchesPoints && rows.includes(POINT))) return false;
  const isNumber = columns.map(({ type }) => type === 'number');
  if (!isNumber.includes(true)) return false;
  const isDigit = (at: number) => rows[at] >= ZERO && rows[at] <= NINE;
  let [column, start, isQuoted, isSuspect] = [0, 0, false, false];
  for (let at = 0; at < rows.length; at++) {
    const byte = rows[at];
    if (byte > SEMICOLON || (byte > POINT && byte < SEMICOLON)) continue;
    if (byte === QUOTE) isQuoted = !isQuoted;
    else if (byte === COMMA) isSuspect = true;
    else if (byte === POINT) isSuspect ||= watchesPoints && isDigit(at + 2) && isDigit(at + 3) && !isDigit(at + 4);
    else if (byte === LF || (byte === SEMICOLON && !isQuoted)) {
      if (isSuspect && isNumber[column] && mayChange(decimals, rows.toString('utf8', start, at).replaceAll('"', ''))) {
        return true;
      }
      column = byte === LF ? 0 : column + 1;
      start = at + 1;
      isSuspect = false;
    }
  }
  return false;
}
