import type { ColumnType, Entry } from '../format.js';
import { cellsOf, fitsUnder } from './cells.js';
import { BAD_QUOTE, type Dialect } from './rows.js';
import { BadCell, cellReaders } from './typed-cells.js';

export interface TextRow {
  origin: number;
  row: string;
}

interface Column {
  name: string;
  /** A column without a name, such as a trailing delimiter makes, is left out of a record where it is empty. */
  unnamed: boolean;
  read(cell: string): unknown;
}

/** Turns the rows under one header into records. */
export class CsvRecords {
  readonly #columns: Column[];
  /** Copied for each record, which gives them all one shape and makes `__proto__` a field like any other. */
  readonly #blank: Record<string, unknown>;

  constructor(
    private readonly names: readonly string[],
    private readonly dialect: Dialect,
    types: Readonly<Record<string, ColumnType>> = {},
    warn?: (message: string) => void,
  ) {
    const readers = cellReaders(dialect.delimiter, warn);
    const taken = new Set(names);
    const seen = new Set<string>();
    this.#columns = names.map((given, place) => {
      let name = given;
      if (given === '' || seen.has(given)) {
        for (name = `${given || 'column'}_${place + 1}`; taken.has(name); ) name += '_';
      }
      seen.add(given);
      const type = Object.hasOwn(types, name) ? types[name] : 'string';
      return { name, unnamed: given === '', read: readers[type] };
    });
    this.#blank = Object.fromEntries(this.#columns.filter((it) => !it.unnamed).map(({ name }) => [name, null]));
  }

  /** Entries that are unreadable already keep their places. Rows of empty cells are left out. */
  entries(rows: readonly (TextRow | Entry)[]): Entry[] {
    const texts = rows.filter((item) => 'row' in item).map((item) => item.row);
    const parsed = cellsOf(texts, this.dialect).values();
    const entries: Entry[] = [];
    for (const item of rows) {
      if (!('row' in item)) entries.push(item);
      else {
        const cells = parsed.next().value;
        if (!cells) entries.push(refused(item, BAD_QUOTE));
        else if (cells.length === 1 || cells.some((cell) => cell.trim() !== '')) entries.push(this.#entry(item, cells));
      }
    }
    return entries;
  }

  #entry(item: TextRow, cells: string[]): Entry {
    if (!fitsUnder(this.names, cells)) {
      return refused(item, `the row has ${cells.length} cells, but the header has ${this.#columns.length}`);
    }
    const value = { ...this.#blank };
    const width = Math.min(cells.length, this.#columns.length);
    for (let place = 0; place < width; place++) {
      const { name, unnamed, read } = this.#columns[place];
      const cell = read(cells[place]);
      if (cell instanceof BadCell) {
        return refused(item, `column "${name}": ${JSON.stringify(cells[place].slice(0, 60))} ${cell.problem}`);
      }
      if (!unnamed || cell !== '') value[name] = cell;
    }
    return { origin: item.origin, value };
  }
}

const refused = ({ origin, row }: TextRow, reason: string): Entry => ({ origin, text: row, unreadable: reason });
