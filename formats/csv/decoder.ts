import { UsageError } from '../../base/errors.js';
import { RowEncoding } from '../encoding.js';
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
  readonly encoding: RowEncoding;
  readonly #scanner: RowScanner;
  readonly #finder: HeaderFinder;
  #records: CsvRecords | undefined;
  /** Rows that have not been passed on. Until the header is found, that is all of them. */
  #rows: (TextRow | Entry)[] = [];

  constructor(
    private readonly options: CsvOptions,
    unicode: boolean,
  ) {
    this.#scanner = new RowScanner(options.origin);
    this.#finder = new HeaderFinder(options.namedFields());
    this.encoding = new RowEncoding(unicode, options.warn);
  }

  /** What reads the rows, if the header is known and the next byte starts a row. */
  get betweenRows(): CsvRecords | undefined {
    return this.#scanner.isBetweenRows ? this.#records : undefined;
  }

  /** Between rows, counts lines that are read elsewhere. Returns the origin of the first. */
  skip(lines: number): number {
    return this.#scanner.skip(lines);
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
    const { names, delimiter, padded } = header;
    this.#records = new CsvRecords({ names, delimiter, padded, types: columns ?? {}, hasShownComma: false }, warn);
    this.#rows.splice(0, header.place + 1);
    this.#scanner.use(header);
  }

  #release(): Entry[] {
    const records = this.#records;
    if (!records) return [];
    const entries: Entry[] = [];
    for (const item of this.#rows.splice(0)) {
      const entry = 'row' in item ? records.entry(item) : item;
      if (entry) entries.push(entry);
    }
    return entries;
  }

  #text({ origin, bytes }: Row): TextRow | Entry {
    const row = this.encoding.textOf(bytes);
    return row === undefined ? unreadable(origin, bytes, NOT_UNICODE) : { origin, row };
  }
}
