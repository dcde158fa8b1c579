import type { Block, Entry } from '../format.js';
import { linesOf } from '../lines.js';
import { CsvRecords, type Table } from './records.js';

/** A run may read any number of files, each with a header of its own. */
const MAX_CACHED_TABLES = 64;

/** Remembers what `make` gives for each table. A table that comes from another thread is a new object every time. */
export function perTable<T>(make: (table: Table) => T): (table: Table) => T {
  const byObject = new WeakMap<Table, T>();
  const byContent = new Map<string, T>();
  return (table) => {
    if (!byObject.has(table)) {
      const content = JSON.stringify(table);
      if (!byContent.has(content)) {
        if (byContent.size === MAX_CACHED_TABLES) byContent.clear();
        byContent.set(content, make(table));
      }
      byObject.set(table, byContent.get(content) as T);
    }
    return byObject.get(table) as T;
  };
}

/** The framer keeps back every row that would change these, so they can be shared. */
export const recordsUnder = perTable((table) => new CsvRecords(table));

/** Each line of a block is a row that gives one entry. */
export function decodeRows({ origin, bytes, context }: Omit<Block, 'count'>): Entry[] {
  const records = recordsUnder(context as Table);
  return linesOf(bytes).map((row, line) => records.entry({ origin: origin + line, row }) as Entry);
}
