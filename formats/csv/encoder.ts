import type { Encoder } from '../format.js';
import { toJson } from '../json/stringify.js';
import { NUMBER } from './typed-cells.js';

/** Bounds the memory, and the noise, of warnings about fields that have no column. */
const MAX_WARNED_FIELDS = 20;
// Spreadsheets pass over a leading tab or CR before they look for a formula.
const FORMULA = /^[\t\r]*[=+\-@]/;

/** Writes records as RFC 4180, with the first record's columns. */
export class CsvEncoder implements Encoder {
  readonly #warned = new Set<string>();

  constructor(
    private readonly delimiter: string,
    private readonly warn?: (message: string) => void,
    /** Given when the header has been written already. */
    public columns?: string[],
  ) {}

  encode(record: unknown): string {
    const isObject = typeof record === 'object' && record !== null && !Array.isArray(record);
    const fields = (isObject ? record : { value: record }) as Record<string, unknown>;
    const header = this.columns ? '' : this.#row(Object.keys(fields));
    this.columns ??= Object.keys(fields);
    const cells = this.columns.map((name) => (Object.hasOwn(fields, name) ? fields[name] : undefined));
    if (cells.filter((cell) => cell !== undefined).length < Object.keys(fields).length) this.#warnOfExtra(fields);
    return header + this.#row(cells);
  }

  #row(values: unknown[]): string {
    // A blank line would be skipped by whoever reads it.
    return `${values.map((value) => this.#cell(value)).join(this.delimiter) || '""'}\r\n`;
  }

  #cell(value: unknown): string {
    if (value === null || value === undefined) return '';
    if (typeof value !== 'string' && typeof value !== 'object') return String(value);
    let text = typeof value === 'string' ? value : toJson(value);
    if (FORMULA.test(text) && !NUMBER.test(text)) text = `'${text}`;
    return /["\r\n]/.test(text) || text.includes(this.delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
  }

  #warnOfExtra(fields: object): void {
    for (const name of Object.keys(fields)) {
      if (this.#warned.size === MAX_WARNED_FIELDS || this.#warned.has(name) || this.columns?.includes(name)) continue;
      this.#warned.add(name);
      this.warn?.(
        `the field ${JSON.stringify(name)} is left out, because the first record has no such column. ` +
          'Give every record the same fields, or write .jsonl.',
      );
    }
  }
}
