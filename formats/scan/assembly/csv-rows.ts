import { ENDS, INPUT } from '../layout';
import { CR, LF, QUOTE, SPACE } from './bytes';
import { above, equalTo, insideQuotes } from './masks';

/**
 * Counts the plain rows at the start of the input: see formats/csv/plain-rows.ts. `ENDS` gets the offset after the last
 * of them, and then 1 if the next row is not plain, or 0 if the input ran out first.
 */
export function countPlainRows(length: i32, delimiter: i32, isPadded: bool): i32 {
  let count = 0;
  let end = 0;
  let faults: u64 = 0;
  // These carry over from one mask to the next.
  let quoted: u64 = 0;
  let closing: u64 = 0;
  let returns: u64 = 0;
  let startsCell: u64 = 1;
  let startsRow: u64 = 1;
  for (let done = 0; done < length && faults === 0; done += 64) {
    const at = INPUT + done;
    const quotes = equalTo(at, QUOTE);
    const delimiters = equalTo(at, delimiter);
    const feeds = equalTo(at, LF);
    const afterReturn = returns >> 63;
    returns = equalTo(at, CR);
    quoted = insideQuotes(quotes, quoted);
    const afterClosing = ((quotes & ~quoted) << 1) | (closing >> 63);
    closing = quotes & ~quoted;

    // Adding a bit to the start of a run of ones carries it to the first byte after the run.
    const padding = isPadded ? equalTo(at, SPACE) : 0;
    const afterPadding = (((delimiters | feeds) << 1) | startsCell) + padding;
    startsCell = ((delimiters | feeds) >> 63) | u64(afterPadding < padding);
    const blanks = ~((above(at, SPACE) & ~(quotes | delimiters)) | feeds);
    const afterBlanks = ((feeds << 1) | startsRow) + blanks;
    startsRow = (feeds >> 63) | u64(afterBlanks < blanks);

    faults = quotes & quoted & ~(afterPadding | afterClosing);
    faults |= afterClosing & ~(quotes | delimiters | feeds | returns);
    faults |= ((returns << 1) | afterReturn) & ~feeds;
    faults |= feeds & (quoted | afterBlanks);
    const inInput = length - done < 64 ? (u64(1) << u64(length - done)) - 1 : ~u64(0);
    faults &= inInput;
    const ends = feeds & inInput & (faults - 1) & ~faults;
    count += i32(popcnt(ends));
    end = select(done + 64 - i32(clz(ends)), end, ends !== 0);
  }
  store<i32>(ENDS, end);
  store<i32>(ENDS, i32(faults !== 0), 4);
  return count;
}
