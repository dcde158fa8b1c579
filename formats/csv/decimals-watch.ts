import { withoutLineEnd } from '../lines.js';
import { projectionOf } from '../projection.js';
import { lineEnds, windowAt } from '../scan/lines.js';
import type { Scanner } from '../scan/scanner.js';
import { cellsOf } from './cells.js';
import type { CsvRecords } from './records.js';
import { csvScanner } from './scanner.js';
import { mayChange } from './typed-cells.js';

const [COMMA, POINT] = Buffer.from(',.');

/** Looks out for a file's first number with a decimal comma, and for the first that it must be warned of. */
export class DecimalsWatch {
  /** These decline every such number, so only the rows that they decline are looked at. */
  #commaScanner: Scanner | undefined;
  #commaAndPointScanner: Scanner | undefined;

  constructor(private readonly records: CsvRecords) {
    if (!records.decimals) return;
    const request = { projection: projectionOf([]), mayNeedWhole: false, timeField: undefined };
    this.#commaScanner = csvScanner(request, records.table, false);
    this.#commaAndPointScanner = csvScanner(request, records.table, true);
  }

  /** Whether reading these plain rows could change how later ones are read, or give a warning. */
  mayBeChangedBy(rows: Buffer): boolean {
    const { decimals, columns, table } = this.records;
    if (!decimals || decimals.hasShownComma || !columns.some(({ type }) => type === 'number')) return false;
    if (!rows.includes(COMMA) && (decimals.hasWarned || !rows.includes(POINT))) return false;
    const changes = (cell: string, place: number) => columns[place]?.type === 'number' && mayChange(decimals, cell);
    for (let at = 0; at < rows.length; ) {
      const window = windowAt(rows, at);
      const scanned = (decimals.hasWarned ? this.#commaScanner : this.#commaAndPointScanner)?.scan(window);
      const ends = scanned?.ends.subarray(0, scanned.count) ?? Int32Array.from(lineEnds(window), (end) => -end);
      let start = 0;
      for (const end of ends) {
        if (end < 0 && cellsOf(withoutLineEnd(window.toString('utf8', start, -end)), table)?.some(changes)) return true;
        start = Math.abs(end);
      }
      at += start;
    }
    return false;
  }
}
