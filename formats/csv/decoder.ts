import { isAscii, isUtf8 } from 'node:buffer';
import { UsageError } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Entry } from '../../pipeline/input.js';
import { namedFields } from '../../pipeline/named-fields.js';
import type { Step } from '../../pipeline/step.js';
import { type Decoder, NOT_UNICODE, unreadable } from '../decoder.js';
import { windows1252Text } from '../text.js';
import { type Header, HeaderFinder } from './header.js';
import { CsvRecords, type TextRow } from './records.js';
import { type Row, RowScanner } from './rows.js';

export interface CsvOptions {
  source: Step<'source'>;
  /** Lets headers be matched to the fields that later steps name. */
  graph?: Graph;
  /** The origin of the first line. */
  origin: number;
  /** Whether a BOM has ruled out Windows-1252. */
  unicode: boolean;
  /** Whether the input may start without a header, its cells being those of the source's `columns` in order. */
  headerOptional?: boolean;
  /** Hears what was inferred about the input. */
  warn?(message: string): void;
}

/** Reads a header and the rows under it. Throws a UsageError when the header does not suit the source. */
export class CsvDecoder implements Decoder {
  readonly #scanner: RowScanner;
  readonly #finder: HeaderFinder;
  #records: CsvRecords | undefined;
  /** Rows not yet passed on; until there is a table, all from the first. */
  #rows: (TextRow | Entry)[] = [];
  /** Settled by the first row that is not ASCII. */
  #encoding: 'utf-8' | 'windows-1252' | undefined;

  constructor(private readonly options: CsvOptions) {
    this.#scanner = new RowScanner(options.origin);
    this.#finder = new HeaderFinder(namedFields(options.source, options.graph));
    if (options.unicode) this.#encoding = 'utf-8';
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
    const { source, headerOptional } = this.options;
    if ('unreadable' in item && this.#rows.length === 0) {
      throw new UsageError(`its first row cannot be read: ${item.unreadable}.`);
    }
    const text = 'row' in item ? item.row : '?';
    if (this.#finder.takesDelimiterLine(text)) return;
    this.#rows.push(item);
    const implied = headerOptional && source.columns && this.#finder.implied(text, Object.keys(source.columns));
    this.#adopt(implied || this.#finder.offer(text));
  }

  #adopt(header: Header | undefined): void {
    if (!header) return;
    const { source, origin, warn } = this.options;
    if (header.place > 0) {
      const line = Number(this.#rows[header.place].origin) - origin + 1;
      warn?.(`took line ${line} as the header, and the lines above it as titles.`);
    }
    const records = new CsvRecords(header.names, header, source.columns, warn);
    // These were scanned before the delimiter was known, so the quotes of one could run on into the next.
    this.#rows = this.#rows.slice(header.place + 1).flatMap((row) => records.entries([row]));
    this.#scanner.use(header);
    this.#records = records;
  }

  #release(): Entry[] {
    return this.#records?.entries(this.#rows.splice(0)) ?? [];
  }

  #text({ origin, bytes }: Row): TextRow | Entry {
    if (isUtf8(bytes)) {
      if (!this.#encoding && !isAscii(bytes)) this.#encoding = 'utf-8';
      return { origin, row: bytes.toString() };
    }
    const row = this.#encoding === 'utf-8' ? undefined : windows1252Text(bytes);
    if (row === undefined) return unreadable(origin, bytes, NOT_UNICODE);
    if (!this.#encoding) this.options.warn?.('it is not UTF-8, so it is read as Windows-1252.');
    this.#encoding = 'windows-1252';
    return { origin, row };
  }
}
