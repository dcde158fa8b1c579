import { isDeepStrictEqual } from 'node:util';
import { NotAValue } from './check.js';
import { encodeValue } from './codec.js';

/** Whether no step could tell the two apart. The order of fields counts, because it shows in the output. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object') return false;
  try {
    return encodeValue(a) === encodeValue(b);
  } catch (error) {
    if (error instanceof NotAValue) return isDeepStrictEqual(a, b);
    throw error;
  }
}
