const MAX_DEPTH = 2000;
const LF = 10;

type Fields = Record<string, unknown>;

/** A record as output: `JSON.stringify`, with bigints as digits, Maps as pairs, Sets as arrays and bytes as base64. */
export function toJson(value: unknown): string {
  return (isOrdinary(value, 0) ? JSON.stringify(value) : jsonOfMember(value, '', 0)) ?? 'null';
}

/** Lines of UTF-8. `ends[i]` is the offset just past line i's LF. */
export interface JsonLines {
  bytes: Uint8Array;
  ends: Uint32Array;
}

export function linesOfTexts(texts: readonly string[]): JsonLines {
  const bytes = Buffer.from(texts.length > 0 ? `${texts.join('\n')}\n` : '');
  const ends = new Uint32Array(texts.length);
  for (let line = 0, end = 0; line < ends.length; line++) {
    end = bytes.indexOf(LF, end) + 1;
    ends[line] = end;
  }
  return { bytes, ends };
}

const isPlain = (value: unknown) =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Whether `JSON.stringify` alone writes it rightly. */
function isOrdinary(value: unknown, depth: number): boolean {
  if (typeof value !== 'object') return typeof value !== 'bigint' && typeof value !== 'function';
  if (value === null || value instanceof Date) return true;
  if (depth > MAX_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isOrdinary(item, depth + 1));
  if (!isPlain(value)) return false;
  for (const key in value) {
    const item = (value as Fields)[key];
    if (typeof item !== 'string' && typeof item !== 'number' && !isOrdinary(item, depth + 1)) return false;
  }
  return true;
}

/** The JSON of what an object or array holds under `key`, `depth` levels down; undefined if it has none. */
export function jsonOfMember(given: unknown, key: string, depth: number): string | undefined {
  if (given instanceof Uint8Array) return `"${Buffer.from(given).toString('base64')}"`;
  const hasToJson = typeof given === 'object' && typeof (given as Fields | null)?.toJSON === 'function';
  const value = hasToJson ? (given as { toJSON(key: string): unknown }).toJSON(key) : given;
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (depth > MAX_DEPTH) throw new TypeError(`it holds a cycle, or more than ${MAX_DEPTH} levels of nesting`);
  const parts: string[] = [];
  if (Array.isArray(value) || value instanceof Map || value instanceof Set) {
    for (const item of value) parts.push(jsonOfMember(item, String(parts.length), depth + 1) ?? 'null');
    return `[${parts.join(',')}]`;
  }
  for (const [name, item] of Object.entries(value)) {
    const text = jsonOfMember(item, name, depth + 1);
    if (text !== undefined) parts.push(`${JSON.stringify(name)}:${text}`);
  }
  return `{${parts.join(',')}}`;
}
