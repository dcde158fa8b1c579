import { countBefore } from '../base/order.js';
import type { JsonLines } from '../formats/json/stringify.js';
import { compareAt, type FlatPaths, flatten, NO_PATHS, reordered, startsIn, unflatten } from './flat-paths.js';
import { comparePositions, indexesOf, NO_PATH, type Position, sortPositions } from './position.js';

/** Output or dead letters, encoded where they were made. From there on they are merged and never decoded. */
export interface Lines extends JsonLines {
  indexes: Uint32Array;
  paths: FlatPaths;
}

export function linesAt(positions: readonly Position[], { bytes, ends }: JsonLines): Lines {
  return { bytes, ends, indexes: indexesOf(positions), paths: flatten(positions.map(({ path }) => path)) };
}

export function mergeLines(lists: readonly Lines[]): Lines {
  if (lists.length === 1) return lists[0];
  const count = lists.reduce((sum, lines) => sum + lines.ends.length, 0);
  const size = lists.reduce((sum, lines) => sum + lines.bytes.length, 0);
  // The inputs sit behind the result in one buffer, because copyWithin alone copies without allocating.
  const bytes = Buffer.allocUnsafeSlow(2 * size);
  const indexes = new Uint32Array(count);
  const offsets = new Uint32Array(count + 1);
  offsets[0] = size;
  let filled = 0;
  for (const lines of lists) {
    bytes.set(lines.bytes, offsets[filled]);
    indexes.set(lines.indexes, filled);
    addOffsets(offsets, filled, lines.ends);
    filled += lines.ends.length;
  }
  const paths = lists.some((lines) => lines.paths.length > 0) ? joinedPaths(lists) : undefined;
  const starts = startsIn(paths ?? NO_PATHS, paths ? count : 0);

  const sorted = sortPositions(indexes, paths && ((a, b) => compareAt(paths, starts[a], starts[b])));
  const merged: Lines = {
    bytes: bytes.subarray(0, size),
    ends: new Uint32Array(count),
    indexes: new Uint32Array(count),
    paths: paths ? reordered(paths, starts, sorted) : NO_PATHS,
  };
  copyInOrder(bytes, sorted, offsets, indexes, merged);
  return merged;
}

function joinedPaths(lists: readonly Lines[]): FlatPaths {
  const sizeOf = ({ paths, indexes }: Lines) => paths.length || indexes.length;
  const paths = new Float64Array(lists.reduce((sum, lines) => sum + sizeOf(lines), 0));
  let at = 0;
  for (const lines of lists) {
    paths.set(lines.paths, at);
    at += sizeOf(lines);
  }
  return paths;
}

function addOffsets(offsets: Uint32Array, from: number, ends: Uint32Array): void {
  const base = offsets[from];
  for (let line = 0; line < ends.length; line++) offsets[from + 1 + line] = base + ends[line];
}

/** Lines that were adjacent and stay so are copied together. */
function copyInOrder(bytes: Buffer, sorted: Uint32Array, offsets: Uint32Array, indexes: Uint32Array, merged: Lines) {
  const { ends, indexes: mergedIndexes } = merged;
  for (let line = 0, end = 0; line < sorted.length; ) {
    const start = end;
    const from = offsets[sorted[line]];
    let at = sorted[line];
    do {
      end += offsets[at + 1] - offsets[at];
      ends[line] = end;
      mergedIndexes[line++] = indexes[at++];
    } while (line < sorted.length && sorted[line] === at);
    bytes.copyWithin(start, from, offsets[at]);
  }
}

/** The lines that come before `limit`; all of them when there is none. */
export function linesBefore(lines: Lines, limit: Position | undefined): { count: number; bytes: Uint8Array } {
  if (!limit) return { count: lines.ends.length, bytes: lines.bytes };
  const paths = unflatten(lines.paths);
  const positions = Array.from(lines.indexes, (index, line) => ({ index, path: paths?.[line] ?? NO_PATH }));
  const count = countBefore(positions, (position) => comparePositions(position, limit) < 0);
  return { count, bytes: lines.bytes.subarray(0, count > 0 ? lines.ends[count - 1] : 0) };
}
