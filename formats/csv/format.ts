import { decodingText } from '../encoding.js';
import type { Entry, Format } from '../format.js';
import { frameAll } from '../framing.js';
import { valueIn } from '../json/parse.js';
import { decodeRows } from './blocks.js';
import { CsvDecoder } from './decoder.js';
import { CsvEncoder } from './encoder.js';
import { csvFramer } from './framer.js';
import type { Table } from './records.js';
import { csvScanner } from './scanner.js';

/** Only the source reads these rows, so their cells are not guarded against spreadsheets as `CsvEncoder`'s are. */
const quotedRow = (cells: unknown[]) => cells.map((cell) => `"${String(cell ?? '').replaceAll('"', '""')}"`).join(',');

export const csv: Format = {
  extensions: ['csv', 'tsv'],
  frame: (origin, { warn }, hints) =>
    decodingText((unicode) => csvFramer(new CsvDecoder({ ...hints, origin, warn }, unicode))),
  decode: decodeRows,
  scanner: (request, context) => csvScanner(request, context as Table),
  readRecord(bytes, _, hints) {
    const decoder = decodingText((unicode) => new CsvDecoder({ ...hints, origin: 0, headerOptional: true }, unicode));
    const entries = frameAll(decoder, bytes) as Entry[];
    if (entries.length > 0 || hints.columns || bytes.toString().trim() === '') return entries;
    throw new Error("it has no header above its row. Send one, or list every column in the source's columns");
  },
  writeRecord(raw) {
    const row = valueIn(raw) as Record<string, unknown>;
    return { line: quotedRow(Object.values(row)), header: `${quotedRow(Object.keys(row))}\n` };
  },
  encoder: ({ extension, warn }, columns) => new CsvEncoder(extension === 'tsv' ? '\t' : ',', warn, columns),
};
