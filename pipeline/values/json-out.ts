const MAX_DEPTH = 2000;
const LF = 10;

type Fields = Record<string, unknown>;

/** A record as output: `JSON.stringify`, with bigints as digits, Maps as pairs, Sets as arrays and bytes as base64. */
export function toJson(value: unknown): string {
  return (isOrdinary(value, 0) ? JSON.stringify(value) : write(value, '', 0)) ?? 'null';
}

/** Lines of UTF-8. `ends[i]` is the offset just past line i's LF. */
export interface JsonLines {
  bytes: Uint8Array;
  ends: Uint32Array;
}

/** Each value's `toJson` and an LF. */
export function toJsonLines(values: readonly unknown[]): JsonLines {
  return linesOfObjects(values) ?? linesOfTexts(values.map(toJson));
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

/** One stringify of the whole array takes half the time. It serves when `},{` is found only between records. */
function linesOfObjects(values: readonly unknown[]): JsonLines | undefined {
  if (values.length === 0 || !values.every((value) => isPlain(value) && isOrdinary(value, 0))) return undefined;
  const json = JSON.stringify(values);
  const whole = Buffer.from(json);
  // A character for each byte, because searching a string is much faster than searching a Buffer.
  const text = whole.length === json.length ? json : whole.toString('latin1');
  const bytes = whole.subarray(1);
  const ends = new Uint32Array(values.length);
  let found = 0;
  for (let at = text.indexOf('},{'); at >= 0; at = text.indexOf('},{', at + 3)) {
    if (found === values.length - 1) return undefined;
    bytes[at] = LF;
    ends[found++] = at + 1;
  }
  bytes[bytes.length - 1] = LF;
  ends[found] = bytes.length;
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

function write(given: unknown, key: string, depth: number): string | undefined {
  if (given instanceof Uint8Array) return `"${Buffer.from(given).toString('base64')}"`;
  const hasToJson = typeof given === 'object' && typeof (given as Fields | null)?.toJSON === 'function';
  const value = hasToJson ? (given as { toJSON(key: string): unknown }).toJSON(key) : given;
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (depth > MAX_DEPTH) throw new TypeError(`it holds a cycle, or more than ${MAX_DEPTH} levels of nesting`);
  const parts: string[] = [];
  if (Array.isArray(value) || value instanceof Map || value instanceof Set) {
    for (const item of value) parts.push(write(item, String(parts.length), depth + 1) ?? 'null');
    return `[${parts.join(',')}]`;
  }
  for (const [name, item] of Object.entries(value)) {
    const text = write(item, name, depth + 1);
    if (text !== undefined) parts.push(`${JSON.stringify(name)}:${text}`);
  }
  return `{${parts.join(',')}}`;
}
