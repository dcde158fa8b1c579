import { decodingText } from '../encoding.js';
import type { Entry, Format } from '../format.js';
import { frameAll } from '../framing.js';
import { valueIn } from '../json/parse.js';
import { CsvDecoder, type CsvOptions } from './decoder.js';
import { CsvEncoder } from './encoder.js';

const decoder = (options: CsvOptions) => decodingText((unicode) => new CsvDecoder(options, unicode));

/** Only the source reads these rows, so their cells are not guarded against spreadsheets as `CsvEncoder`'s are. */
const quotedRow = (cells: unknown[]) => cells.map((cell) => `"${String(cell ?? '').replaceAll('"', '""')}"`).join(',');

/** Its framer also decodes the rows, on the main thread, so it has no blocks for a lane to decode. */
export const csv: Format = {
  extensions: ['csv', 'tsv'],
  frame: (origin, { warn }, hints) => decoder({ ...hints, origin, warn }),
  readRecord(bytes, _, hints) {
    const entries = frameAll(decoder({ ...hints, origin: 0, headerOptional: true }), bytes) as Entry[];
    if (entries.length > 0 || hints.columns || bytes.toString().trim() === '') return entries;
    throw new Error("it has no header above its row. Send one, or list every column in the source's columns");
  },
  writeRecord(raw) {
    const row = valueIn(raw) as Record<string, unknown>;
    return { line: quotedRow(Object.values(row)), header: `${quotedRow(Object.keys(row))}\n` };
  },
  encoder: ({ extension, warn }, columns) => new CsvEncoder(extension === 'tsv' ? '\t' : ',', warn, columns),
};
