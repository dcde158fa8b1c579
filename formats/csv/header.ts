import { UsageError } from '../../base/errors.js';
import type { NamedFields } from '../format.js';
import { cellsOf, fitsUnder } from './cells.js';
import { DELIMITERS, type Dialect } from './rows.js';
import { looksNumeric } from './typed-cells.js';

/** How many rows are searched for the header when its columns are known, and when only its shape can tell. */
const MAX_ROWS_BY_NAME = 100;
const MAX_ROWS_BY_SHAPE = 10;

export interface Header extends Dialect {
  /** Its place among the rows offered. Those before it are titles. -1 when there is no header row. */
  place: number;
  /** As the pipeline spells them; '' for a column without a name. */
  names: string[];
}

interface Candidate extends Dialect {
  cells: string[];
  /** How many of the fields that the pipeline names are among the cells. */
  known: number;
}

const folded = (name: string) =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]/g, '');
const filled = (row: Candidate) => row.cells.filter((cell) => cell !== '').length;
const quoted = (names: string[]) =>
  names
    .slice(0, 40)
    .map((name) => JSON.stringify(name.slice(0, 60)))
    .join(', ');

/** Picks the header, and with it the delimiter, from the first rows that are not blank. */
export class HeaderFinder {
  readonly #rows: Candidate[] = [];
  #delimiters = DELIMITERS;

  constructor(private readonly fields: NamedFields) {}

  /** Takes Excel's `sep=;` line, and returns whether the row is one. */
  takesDelimiterLine(row: string): boolean {
    const declared = this.#rows.length === 0 && /^sep=([\t!#-~])\1*$/i.exec(row);
    if (declared) this.#delimiters = [declared[1]];
    return Boolean(declared);
  }

  /** For input that may lack a header: one made of `names`, or undefined if the first row, `text`, is a header. */
  implied(text: string, names: string[]): Header | undefined {
    const { cells, delimiter, padded } = this.#read(text);
    return this.#missing(cells).length === 0 ? undefined : { place: -1, delimiter, padded, names };
  }

  /** Returns the header as soon as the rows so far settle it. Throws a UsageError when there is none. */
  offer(text: string): Header | undefined {
    const row = this.#read(text);
    const place = this.#rows.push(row) - 1;
    if (this.fields.required.length > 0) {
      if (this.#missing(row.cells).length === 0) return this.#header(place);
      return this.#rows.length < MAX_ROWS_BY_NAME ? undefined : this.settle();
    }
    const above = this.#rows[place - 1];
    if (above && isHeaderLike(above) && fitsUnder(above.cells, row.cells)) return this.#header(place - 1);
    if (place === 0 ? isHeaderLike(row) || row.known > 0 : row.known > 0 && isHeaderLike(row)) {
      return this.#header(place);
    }
    return this.#rows.length < MAX_ROWS_BY_SHAPE ? undefined : this.settle();
  }

  /** The best header among the rows so far; undefined if there were none. */
  settle(): Header | undefined {
    if (this.#rows.length === 0) return undefined;
    const best = this.#rows.reduce((a, b) => (b.known > a.known ? b : a));
    const missing = this.#missing(best.cells);
    if (missing.length === 0) return this.#header(this.#rows.indexOf(best));
    throw new UsageError(
      `its header has no column ${quoted(missing)}. It has ${quoted(best.cells)}. ` +
        "Correct the header, or the source's columns or eventTime.",
    );
  }

  /** Reads a row with the delimiter that finds the most known names, then the most cells. */
  #read(text: string): Candidate {
    const readings = this.#delimiters.map((delimiter) => {
      const spaced = text.split(delimiter).slice(1);
      while (spaced.at(-1) === '') spaced.pop();
      const dialect = { delimiter, padded: spaced.length > 0 && spaced.every((cell) => cell.startsWith(' ')) };
      // Quotes that are in order under one delimiter may not be under another.
      const cells = (cellsOf(text, dialect) ?? [text]).map((cell) => cell.trim());
      const present = new Set(cells.map(folded));
      return { ...dialect, cells, known: this.fields.all.filter((name) => present.has(folded(name))).length };
    });
    const better = (a: Candidate, b: Candidate) => b.known - a.known || b.cells.length - a.cells.length;
    const [best] = readings.toSorted(better);
    return best.cells.length > 1 ? best : (readings.find((reading) => reading.delimiter === ',') ?? best);
  }

  #missing(cells: string[]): string[] {
    const present = new Set(cells.map(folded));
    return this.fields.required.filter((name) => !present.has(folded(name)));
  }

  #header(place: number): Header {
    const { cells, delimiter, padded } = this.#rows[place];
    const names = [...cells];
    for (const name of this.fields.all) {
      const exact = cells.filter((cell) => cell === name);
      const matches = exact.length > 0 ? exact : cells.filter((cell) => folded(cell) === folded(name));
      if (matches.length > 1) {
        throw new UsageError(`its columns ${quoted(matches)} could each be "${name}". Rename all but one.`);
      }
      if (matches.length === 1 && !this.fields.all.includes(matches[0])) names[cells.indexOf(matches[0])] = name;
    }
    return { place, delimiter, padded, names };
  }
}

/** Titles and comments have one cell, or a few and then empty ones. */
function isHeaderLike(row: Candidate): boolean {
  const [first] = row.cells;
  if (filled(row) < 2 || filled(row) * 2 < row.cells.length) return false;
  return !first.startsWith('# ') && !row.cells.every(looksNumeric);
}
