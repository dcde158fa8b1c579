import { isAscii, isUtf8 } from 'node:buffer';
import { fromWindows1252 } from '../encoding.js';
import type { Framer, Piece } from '../format.js';
import { addAll, CR, LF } from '../framing.js';
import { MIB } from '../limits.js';
import { countLines } from '../scan/lines.js';
import { type Wasm, wasm } from '../scan/wasm.js';
import { DecimalsWatch } from './decimals-watch.js';
import type { CsvDecoder } from './decoder.js';
import { plainRowsAt } from './plain-rows.js';
import type { CsvRecords } from './records.js';

/** No row within a slice is over the limit for a record. */
const SLICE_BYTES = 4 * MIB;
/** The start of a row waits here for its end up to this length. A longer one is left to the decoder. */
const MAX_HELD_BYTES = 16 * 1024;
/** Read as Latin-1: bytes that Windows-1252 does not have, and pairs that may be UTF-8, which wins row by row. */
const NOT_SURELY_WINDOWS_1252 = /[\x81\x8d\x8f\x90\x9d]|[\xc2-\xf4][\x80-\xbf]/;
const NO_BYTES = Buffer.alloc(0);

/** Without WebAssembly, the decoder reads every row. */
export function csvFramer(decoder: CsvDecoder): Framer {
  const module = wasm();
  return module ? new CsvFramer(decoder, module) : decoder;
}

/**
 * Passes on runs of plain rows as blocks. The decoder is given the other lines: those up to the header, rows that are
 * not plain, and rows that settle the file's encoding or its decimal mark.
 *
 * A plain row is one line and gives one entry, so a checkpoint's count of entries is also a count of a block's lines.
 */
class CsvFramer implements Framer {
  #held = NO_BYTES;
  #decimals: DecimalsWatch | undefined;

  constructor(
    private readonly decoder: CsvDecoder,
    private readonly module: Wasm,
  ) {}

  push(bytes: Buffer): Piece[] {
    const pieces: Piece[] = [];
    for (let at = 0; at < bytes.length; ) {
      let slice = bytes.subarray(at, at + SLICE_BYTES);
      const held = this.#held;
      if (held.length > 0) slice = slice.subarray(0, slice.indexOf(LF) + 1 || slice.length);
      this.#read(held.length > 0 ? Buffer.concat([held, slice]) : slice, pieces);
      at += slice.length;
    }
    return pieces;
  }

  end(damage?: string): Piece[] {
    return [...this.decoder.push(this.#held), ...this.decoder.end(damage)];
  }

  #read(bytes: Buffer, pieces: Piece[]): void {
    this.#held = NO_BYTES;
    for (let at = 0; at < bytes.length; ) {
      const records = this.decoder.betweenRows;
      if (records) {
        const { end, count } = plainRowsAt(this.module, bytes, at, records.table);
        if (count > 0) this.#pass(bytes.subarray(at, end), count, records, pieces);
        at = end;
        if (at === bytes.length) return;
      }
      const line = bytes.subarray(at, bytes.indexOf(LF, at) + 1 || bytes.length);
      const mayBecomePlain = records && line.at(-1) !== LF && line.length <= MAX_HELD_BYTES && !line.includes(CR);
      if (mayBecomePlain) this.#held = Buffer.from(line);
      else addAll(pieces, this.decoder.push(line));
      at += line.length;
    }
  }

  /** Passes on plain rows, except for those that the decoder must see. */
  #pass(rows: Buffer, count: number, records: CsvRecords, pieces: Piece[]): void {
    const bytes = this.#asUtf8(rows);
    this.#decimals ??= new DecimalsWatch(records);
    if (bytes && !this.#decimals.mayBeChangedBy(bytes)) {
      pieces.push({ origin: this.decoder.skip(count), count, bytes, context: records.table });
    } else if (count === 1) addAll(pieces, this.decoder.push(rows));
    else {
      const middle = rows.lastIndexOf(LF, rows.length >> 1) + 1 || rows.indexOf(LF) + 1;
      const [first, rest] = [rows.subarray(0, middle), rows.subarray(middle)];
      const firstCount = countLines(first);
      this.#pass(first, firstCount, records, pieces);
      this.#pass(rest, count - firstCount, records, pieces);
    }
  }

  /** Undefined if some row would decide the file's encoding, or may not be in it. */
  #asUtf8(rows: Buffer): Buffer | undefined {
    const { name } = this.decoder.encoding;
    if (name ? isUtf8(rows) : isAscii(rows)) return rows;
    if (name !== 'windows-1252' || NOT_SURELY_WINDOWS_1252.test(rows.toString('latin1'))) return undefined;
    return Buffer.from(fromWindows1252(rows));
  }
}
