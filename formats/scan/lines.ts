import { LF } from '../framing.js';
import { WINDOW_BYTES } from './layout.js';
import { wasm } from './wasm.js';

/** Below this, copying the bytes into the module costs more than it saves. */
const FEW_BYTES = 512;
/** Searching for this many line ends one by one costs about as much as finding all of a window's. */
const FEW_LINES = 200;

/** Counts a last line that has no LF too. */
export function countLines(bytes: Buffer): number {
  const module = bytes.length < FEW_BYTES ? null : wasm();
  if (!module) return searchedEnds(bytes).length;
  let count = bytes.at(-1) === LF ? 0 : 1;
  for (let at = 0; at < bytes.length; at += WINDOW_BYTES) {
    count += module.exports.countLineFeeds(module.load(bytes.subarray(at, at + WINDOW_BYTES)));
  }
  return count;
}

/** As many lines from `start` as a scanner can take. If it can take none, this is just the first. */
export function windowAt(bytes: Buffer, start: number): Buffer {
  const end = bytes.lastIndexOf(LF, start + WINDOW_BYTES - 1) + 1;
  return bytes.subarray(start, end > start ? end : bytes.indexOf(LF, start) + 1 || bytes.length);
}

export const isScannable = (window: Buffer): boolean => window.length <= WINDOW_BYTES && window.at(-1) === LF;

/** The offset after each of a window's first lines. There is at least one. */
export function lineEnds(window: Buffer): ArrayLike<number> {
  const module = window.length >= FEW_BYTES && isScannable(window) ? wasm() : null;
  return module ? module.ends.slice(0, module.exports.findLines(module.load(window))) : searchedEnds(window);
}

/** How many bytes the first `count` lines take. */
export function lengthOfLines(bytes: Buffer, count: number): number {
  let length = 0;
  let left = count;
  while (left > FEW_LINES) {
    const ends = lineEnds(windowAt(bytes, length));
    length += ends[Math.min(left, ends.length) - 1];
    left -= ends.length;
  }
  for (; left > 0; left--) length = bytes.indexOf(LF, length) + 1;
  return length;
}

function searchedEnds(bytes: Buffer): number[] {
  const ends: number[] = [];
  for (let at = 0; at < bytes.length; ends.push(at)) at = bytes.indexOf(LF, at) + 1 || bytes.length;
  return ends;
}
