import { CR, LF } from '../framing.js';
import type { Dialect } from './rows.js';

const [QUOTE, SPACE] = Buffer.from('" ');

/** Finds runs of plain rows: each is one line that ends in LF or CRLF, has its quotes in order, and is not blank. */
export class PlainRows {
  constructor(private readonly bytes: Buffer) {}

  runAt(start: number, dialect: Dialect): { end: number; count: number } {
    const { bytes } = this;
    const delimiter = dialect.delimiter.charCodeAt(0);
    let [end, count, cell, isQuoted, isFilled] = [start, 0, start, false, false];
    for (let at = start; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === delimiter) cell = isQuoted ? cell : at + 1;
      else if (byte > QUOTE) isFilled ||= byte < 0x80;
      else if (byte === QUOTE) {
        const next = bytes[at + 1];
        if (!isQuoted && at !== cell) break;
        if (isQuoted && next === QUOTE) cell = at + 1;
        else if (isQuoted && next !== delimiter && next !== LF && next !== CR) break;
        isQuoted = !isQuoted;
      } else if (byte === LF) {
        if (isQuoted || !isFilled) break;
        end = cell = at + 1;
        count++;
        isFilled = false;
      } else if (byte === CR && bytes[at + 1] !== LF) break;
      else if (byte === SPACE && dialect.padded && at === cell) cell++;
    }
    return { end, count };
  }
}
