import { parseJson } from '../json/parse.js';
import { toJson } from '../json/stringify.js';
import { NUMBER } from './typed-cells.js';

/** Bounds the memory, and the noise, of warnings about fields that have no column. */
const MAX_WARNED_FIELDS = 20;
// Spreadsheets pass over a leading tab or CR before they look for a formula.
const FORMULA = /^[\t\r]*[=+\-@]/;

/** Rewrites a sink's JSON lines as RFC 4180, with the first record's columns. */
export class CsvEncoder {
  readonly #warned = new Set<string>();

  constructor(
    private readonly delimiter: string,
    private readonly warn: (message: string) => void,
    /** Given when the header has been written already. */
    public columns?: string[],
  ) {}

  encode(jsonLines: string): string {
    let csv = '';
    for (const line of jsonLines.split('\n')) {
      if (line === '') continue;
      const record = parseJson(line);
      const isObject = typeof record === 'object' && record !== null && !Array.isArray(record);
      const fields = (isObject ? record : { value: record }) as Record<string, unknown>;
      if (!this.columns) {
        this.columns = Object.keys(fields);
        csv += this.#row(this.columns);
      }
      const cells = this.columns.map((name) => (Object.hasOwn(fields, name) ? fields[name] : undefined));
      if (cells.filter((cell) => cell !== undefined).length < Object.keys(fields).length) this.#warnOfExtra(fields);
      csv += this.#row(cells);
    }
    return csv;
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
      this.warn(
        `the field ${JSON.stringify(name)} is left out, because the first record has no such column. ` +
          'Give every record the same fields, or write .jsonl.',
      );
    }
  }
}
