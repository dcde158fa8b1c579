import type { ColumnType, Entry } from '../format.js';
import { cellsOf, fitsUnder } from './cells.js';
import { BAD_QUOTE, type Dialect } from './rows.js';
import { BadCell, cellReaders, type Decimals } from './typed-cells.js';

export interface TextRow {
  origin: number;
  row: string;
}

/** All that a row's record depends on, besides its text. It is the context of a block, so it is stored. */
export interface Table extends Dialect {
  /** As the pipeline spells them; '' for a column without a name. */
  names: readonly string[];
  types: Readonly<Record<string, ColumnType>>;
  /** Whether an earlier row had a number with a decimal comma. */
  hasShownComma: boolean;
}

export interface Column {
  name: string;
  type: ColumnType;
  /** A column without a name, such as a trailing delimiter makes, is left out of a record where it is empty. */
  unnamed: boolean;
  read(cell: string): unknown;
}

/** Turns the rows under one header into records. */
export class CsvRecords {
  readonly columns: readonly Column[];
  /** Undefined where a comma is never a decimal mark. */
  readonly decimals: Decimals | undefined;
  /** Copied for each record, which gives them all one shape and makes `__proto__` a field like any other. */
  readonly #blank: Record<string, unknown>;
  #table: Table;

  constructor(table: Table, warn?: (message: string) => void) {
    const { names, types, delimiter, hasShownComma } = table;
    this.#table = table;
    this.decimals = delimiter === ';' ? { hasShownComma, hasWarned: false } : undefined;
    const readers = cellReaders(this.decimals, warn);
    const taken = new Set(names);
    const seen = new Set<string>();
    this.columns = names.map((given, place) => {
      let name = given;
      if (given === '' || seen.has(given)) {
        for (name = `${given || 'column'}_${place + 1}`; taken.has(name); ) name += '_';
      }
      seen.add(given);
      const type = Object.hasOwn(types, name) ? types[name] : 'string';
      return { name, type, unnamed: given === '', read: readers[type] };
    });
    this.#blank = Object.fromEntries(this.columns.filter((it) => !it.unnamed).map(({ name }) => [name, null]));
  }

  /** As it stands after the rows read so far. */
  get table(): Table {
    if (this.decimals?.hasShownComma && !this.#table.hasShownComma)
      this.#table = { ...this.#table, hasShownComma: true };
    return this.#table;
  }

  /** Undefined for a row of empty cells. */
  entry(item: TextRow): Entry | undefined {
    const cells = cellsOf(item.row, this.#table);
    if (!cells) return refused(item, BAD_QUOTE);
    return cells.length === 1 || cells.some((cell) => cell.trim() !== '') ? this.#entry(item, cells) : undefined;
  }

  #entry(item: TextRow, cells: string[]): Entry {
    if (!fitsUnder(this.#table.names, cells)) {
      return refused(item, `the row has ${cells.length} cells, but the header has ${this.columns.length}`);
    }
    const value = { ...this.#blank };
    const width = Math.min(cells.length, this.columns.length);
    for (let place = 0; place < width; place++) {
      const { name, unnamed, read } = this.columns[place];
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
