import {
  CELL_EMPTY,
  CELL_FILLED,
  CELL_NUMBER,
  CELL_STRING,
  CELL_UNREAD,
  COLUMN_BYTES,
  COLUMN_CELL,
  COLUMN_ROLE,
  COLUMN_SLOT,
  ENDS,
  INPUT,
  REF_UNDEFINED,
  ROLE_TIME,
  ROLE_VALUE,
  SETTINGS,
  SLOTS,
} from '../layout';
import { byteAt, CR, LF, QUOTE, SPACE } from './bytes';
import { readNumber, readSpaced, readString } from './csv-cells';
import { equalTo, insideQuotes } from './masks';
import { countDigits, wholeValue } from './numbers';
import { beginBatch, storeRef } from './slots';
import { isoTime } from './time';

/** Whether a character that starts with this byte may be white space other than a space. */
function mayBeOtherSpace(byte: i32): bool {
  return byte < SPACE || byte === 0xc2 || (byte >= 0xe1 && byte <= 0xe3) || byte === 0xef;
}

/** Reads an event time that is text, and returns whether the text itself is no longer needed. */
function readTime(from: i32, to: i32, role: i32, slot: i32, timeSlot: i32): bool {
  const time = isoTime(from, to);
  store<f64>(timeSlot, time);
  if (role !== ROLE_TIME) return false;
  // Epoch seconds and milliseconds mean the same as text and as numbers. Some other lengths could be a date.
  const length = to - from;
  if ((length !== 10 && length !== 13) || countDigits(from) !== length) return !isNaN(time);
  store<f64>(slot, wholeValue(from, length));
  return true;
}

/**
 * Scans plain rows, as `countPlainRows` finds them, and returns how many it went through. Each gets `width` slots.
 * A row may have from `named` to `columns` cells, and after those any number of empty ones.
 */
export function scanCsv(
  length: i32,
  mostLines: i32,
  width: i32,
  named: i32,
  columns: i32,
  delimiter: i32,
  isPadded: bool,
  takesComma: bool,
  doubtsPoint: bool,
): i32 {
  beginBatch();
  let count = 0;
  let next = INPUT;
  // The ends of cells are found 64 bytes at a time, and used up one by one.
  let masked = INPUT - 64;
  let cellEnds: u64 = 0;
  let quoted: u64 = 0;
  for (; next < INPUT + length && count < mostLines; count++) {
    const slots = SLOTS + 8 * width * count;
    const timeSlot = slots + 8 * (width - 1);
    for (let slot = slots; slot <= timeSlot; slot += 8) storeRef(slot, REF_UNDEFINED);
    let isRead = true;
    let isLast = false;
    let place = 0;
    for (; !isLast; place++) {
      while (cellEnds === 0) {
        masked += 64;
        quoted = insideQuotes(equalTo(masked, QUOTE), quoted);
        cellEnds = equalTo(masked, delimiter) & ~quoted;
        cellEnds |= equalTo(masked, LF);
      }
      let from = next;
      let to = masked + i32(ctz(cellEnds));
      cellEnds &= cellEnds - 1;
      next = to + 1;
      isLast = byteAt(to) === LF;
      const column = SETTINGS + COLUMN_BYTES * place;
      const cell = place < columns ? i32(load<u8>(column, COLUMN_CELL)) : CELL_EMPTY;
      if (cell === CELL_UNREAD) continue;

      if (isLast && to > from && byteAt(to - 1) === CR) to--;
      if (isPadded) {
        while (byteAt(from) === SPACE) from++;
        if (from < to && mayBeOtherSpace(byteAt(from))) isRead = false;
      }
      if (byteAt(from) === QUOTE) {
        from++;
        to--;
      }
      if (cell === CELL_EMPTY) {
        isRead = isRead && from === to;
        continue;
      }
      const offset = load<i32>(column, COLUMN_SLOT);
      const slot = offset < 0 ? 0 : slots + offset;
      if (cell === CELL_STRING || cell === CELL_FILLED) {
        const role = i32(load<u8>(column, COLUMN_ROLE));
        if (role !== ROLE_VALUE && readTime(from, to, role, slot, timeSlot)) continue;
        if ((cell === CELL_FILLED && from === to) || !readString(from, to, slot)) isRead = false;
      } else if (cell !== CELL_NUMBER || !readNumber(from, to, slot, takesComma, doubtsPoint)) {
        if (!readSpaced(from, to, slot, cell === CELL_NUMBER, takesComma, doubtsPoint)) isRead = false;
      }
    }
    store<i32>(ENDS + 4 * count, isRead && place >= named ? next - INPUT : INPUT - next);
  }
  return count;
}
