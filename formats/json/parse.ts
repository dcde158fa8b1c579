import { messageOf } from '../../base/errors.js';
import type { Raw } from '../format.js';

const MAX_JSON_DEPTH = 500;
const MAX_EXACT = 2 ** 53;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

type Fields = Record<string, unknown>;

/**
 * `JSON.parse`, except that an integer beyond 2^53 becomes a bigint and nesting is limited.
 * The errors are our own words: V8's differ between Node versions, and dead letters must not.
 */
export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new SyntaxError('not valid JSON');
  }
  if (!mayBeRounded(value, 1)) return value;
  return withBigints(value, JSON.parse(text.replace(STRING_OR_NUMBER, quoteIfBig)));
}

/** Null if the JSON is not valid. The pipeline will make a dead letter of such a record, with the reason. */
export function valueIn(raw: Raw): unknown {
  try {
    return 'json' in raw ? parseJson(raw.json) : raw.value;
  } catch {
    return null;
  }
}

export function whyNotJson(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export const isJson = (text: string): boolean => whyNotJson(text) === undefined;

/** Looks for numbers too large to be exact. Walking the result is several times cheaper than searching the text. */
function mayBeRounded(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Math.abs(value) >= MAX_EXACT;
  if (typeof value !== 'object' || value === null) return false;
  if (depth > MAX_JSON_DEPTH) throw new SyntaxError(`JSON nested more than ${MAX_JSON_DEPTH} levels deep`);
  let found = false;
  if (Array.isArray(value)) {
    for (const item of value) if (mayBeRounded(item, depth + 1)) found = true;
  } else {
    for (const key in value) {
      const item = (value as Fields)[key];
      if (typeof item !== 'string' && mayBeRounded(item, depth + 1)) found = true;
    }
  }
  return found;
}

function quoteIfBig(token: string): string {
  const digits = /^-?(\d{16,})$/.exec(token)?.[1];
  return digits && (digits.length > 16 || digits > String(MAX_EXACT)) ? `"${token}"` : token;
}

/** `quoted` is the same document with its big integers as strings. */
function withBigints(value: unknown, quoted: unknown): unknown {
  if (typeof value === 'number' && typeof quoted === 'string') return BigInt(quoted);
  if (typeof value !== 'object' || value === null) return value;
  for (const key in value) (value as Fields)[key] = withBigints((value as Fields)[key], (quoted as Fields)[key]);
  return value;
}
