import { unwritable } from '../../pipeline/dead-letter.js';
import { toJson, toJsonLines } from '../../pipeline/values/json-out.js';
import { type Lines, linesAt } from './lines.js';
import type { Row } from './position.js';

/** Rows as a sink's lines. Those that cannot be written are handed to `refuse` and left out. */
export function encodeOutput(rows: readonly Row[], refuse: (row: Row, thrown: unknown) => void): Lines {
  const encode = (list: readonly Row[]) => linesAt(list, toJsonLines(list.map((row) => row.value)));
  try {
    return encode(rows);
  } catch {
    return encode(
      rows.filter((row) => {
        try {
          toJson(row.value);
          return true;
        } catch (error) {
          refuse(row, unwritable(error));
          return false;
        }
      }),
    );
  }
}
