import { WINDOW_BYTES } from '../scan/layout.js';
import type { Wasm } from '../scan/wasm.js';
import type { Dialect } from './rows.js';

/** A run may end at once, so little is copied into the module at first. */
const FIRST_WINDOW_BYTES = 2048;

/**
 * The longest run of plain rows at `start`. A plain row is one line that ends in LF or CRLF and has no other CR. Each of
 * its quotes is around a cell, or doubled inside a quoted one. Some cell has a visible ASCII character, so the row is
 * never skipped as empty.
 */
export function plainRowsAt(module: Wasm, bytes: Buffer, start: number, { delimiter, padded }: Dialect) {
  const run = { end: start, count: 0 };
  for (let size = FIRST_WINDOW_BYTES; ; size = Math.min(4 * size, WINDOW_BYTES)) {
    const isLast = run.end + size >= bytes.length;
    const length = module.load(bytes.subarray(run.end, run.end + size));
    const count = module.exports.countPlainRows(length, delimiter.charCodeAt(0), padded);
    run.end += module.ends[0];
    run.count += count;
    if (isLast || module.ends[1] === 1 || (count === 0 && size === WINDOW_BYTES)) return run;
  }
}
