import { UsageError } from '../../base/errors.js';
import { utf8OrWindows1252 } from '../encoding.js';
import type { Entry, Framer, SourceHints } from '../format.js';
import { NOT_UNICODE, unreadable } from '../unreadable.js';
import { type Header, HeaderFinder } from './header.js';
import { CsvRecords, type TextRow } from './records.js';
import { type Row, RowScanner } from './rows.js';

export interface CsvOptions extends SourceHints {
  /** The origin of the first line. */
  origin: number;
  /** Whether the input may start without a header, its cells being those of the source's `columns` in order. */
  headerOptional?: boolean;
  /** Is told what was inferred about the input. */
  warn?(message: string): void;
}

/** Reads a header and the rows under it. Throws a UsageError when the header does not suit the source. */
export class CsvDecoder implements Framer {
  readonly #scanner: RowScanner;
  readonly #finder: HeaderFinder;
  #records: CsvRecords | undefined;
  /** Rows that have not been passed on. Until the header is found, that is all of them. */
  #rows: (TextRow | Entry)[] = [];
  readonly #toText: (bytes: Buffer) => string | undefined;

  constructor(
    private readonly options: CsvOptions,
    unicode: boolean,
  ) {
    this.#scanner = new RowScanner(options.origin);
    this.#finder = new HeaderFinder(options.namedFields());
    this.#toText = utf8OrWindows1252(unicode, options.warn);
  }

  push(bytes: Buffer): Entry[] {
    this.#scanner.add(bytes);
    this.#scan(false);
    return this.#release();
  }

  end(damage?: string): Entry[] {
    if (!damage) this.#scan(true);
    if (!this.#records) this.#adopt(this.#finder.settle());
    return this.#release().concat(damage ? [this.#scanner.abandon(damage)] : []);
  }

  #scan(ended: boolean): void {
    for (let next = this.#scanner.next(ended); next; next = this.#scanner.next(ended)) {
      const item = 'bytes' in next ? this.#text(next) : next;
      if ('row' in item && item.row.trim() === '') continue;
      if (this.#records) this.#rows.push(item);
      else this.#seekHeader(item);
    }
  }

  #seekHeader(item: TextRow | Entry): void {
    const { columns, headerOptional } = this.options;
    if ('unreadable' in item && this.#rows.length === 0) {
      throw new UsageError(`its first row cannot be read: ${item.unreadable}.`);
    }
    const text = 'row' in item ? item.row : '?';
    if (this.#finder.takesDelimiterLine(text)) return;
    this.#rows.push(item);
    const implied = headerOptional && columns && this.#finder.implied(text, Object.keys(columns));
    this.#adopt(implied || this.#finder.offer(text));
  }

  #adopt(header: Header | undefined): void {
    if (!header) return;
    const { columns, origin, warn } = this.options;
    if (header.place > 0) {
      const line = Number(this.#rows[header.place].origin) - origin + 1;
      warn?.(`took line ${line} as the header, and the lines above it as titles.`);
    }
    const records = new CsvRecords(header.names, header, columns, warn);
    // These were scanned before the delimiter was known, so the quotes of one could run on into the next.
    this.#rows = this.#rows.slice(header.place + 1).flatMap((row) => records.entries([row]));
    this.#scanner.use(header);
    this.#records = records;
  }

  #release(): Entry[] {
    return this.#records?.entries(this.#rows.splice(0)) ?? [];
  }

  #text({ origin, bytes }: Row): TextRow | Entry {
    const row = this.#toText(bytes);
    return row === undefined ? unreadable(origin, bytes, NOT_UNICODE) : { origin, row };
  }
}
