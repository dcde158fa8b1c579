import { isPrimitive, type Shape, shapeOf } from './check.js';
import { checkStorable } from './storable.js';

/** Starts the text of a value that JSON alone would change. In what follows, every array is `[tag, ...]`. */
const TAGGED = '~';

type Fields = Record<string, unknown>;

/** Text from which `decodeValue` makes an equal value. Plain JSON where that is enough. Throws `NotAValue`. */
export function encodeValue(value: unknown): string {
  return isJson(value, 0, undefined) ? JSON.stringify(value) : TAGGED + JSON.stringify(tag(value, 0, undefined));
}

/**
 * As `encodeValue`, for state, which may be changed in place. An object that is reached by two paths stays one object,
 * and anything that would not come back whole is refused.
 */
export function encodeState(value: unknown): string {
  return isJson(value, 0, new Set()) ? JSON.stringify(value) : TAGGED + JSON.stringify(tag(value, 0, new Map()));
}

export function decodeValue(text: string): unknown {
  return text.startsWith(TAGGED) ? untag(JSON.parse(text.slice(1)), []) : JSON.parse(text);
}

const isJsonNumber = (value: number) => Number.isFinite(value) && !Object.is(value, -0);

function isJson(value: unknown, depth: number, seen: Set<unknown> | undefined): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return isJsonNumber(value);
  if (isPrimitive(value) || seen?.has(value)) return false;
  const shape = shapeOf(value, depth);
  if (seen) {
    seen.add(value);
    checkStorable(value as object, shape);
  }
  if (shape === 'object') {
    for (const key in value as Fields) if (!isJson((value as Fields)[key], depth + 1, seen)) return false;
  } else if (shape === 'array') {
    for (const item of value as unknown[]) if (!isJson(item, depth + 1, seen)) return false;
  }
  return shape === 'object' || shape === 'array';
}

/**
 * `seen` numbers each object only once it is finished. A cycle is thus never taken for a shared object, and runs into
 * the depth limit instead.
 */
function tag(value: unknown, depth: number, seen: Map<unknown, number> | undefined): unknown {
  if (value === undefined) return ['undefined'];
  if (typeof value === 'bigint') return ['bigint', String(value)];
  if (typeof value === 'number' && !isJsonNumber(value)) return ['number', value === 0 ? '-0' : String(value)];
  if (isPrimitive(value)) return value;
  if (seen?.has(value)) return ['same', seen.get(value)];
  const shape = shapeOf(value, depth);
  if (seen) checkStorable(value as object, shape);
  const tagged = tagObject(value, shape, (item) => tag(item, depth + 1, seen));
  seen?.set(value, seen.size);
  return tagged;
}

function mapFields(fields: unknown, convert: (item: unknown) => unknown): Fields {
  const mapped = { ...(fields as Fields) };
  for (const key in mapped) mapped[key] = convert(mapped[key]);
  return mapped;
}

function tagObject(value: unknown, shape: Shape, inner: (item: unknown) => unknown): unknown {
  switch (shape) {
    case 'object':
      return mapFields(value, inner);
    case 'bare':
      return [shape, mapFields(value, inner)];
    case 'array':
      return [shape, Array.from(value as unknown[], (item, at) => (at in (value as []) ? inner(item) : ['hole']))];
    case 'date':
      return [shape, (value as Date).getTime()];
    case 'map':
      return [shape, Array.from(value as Map<unknown, unknown>, (pair) => pair.map(inner))];
    case 'set':
      return [shape, Array.from(value as Set<unknown>, inner)];
    default:
      return [shape, Buffer.from(value as Uint8Array).toString('base64')];
  }
}

function untag(node: unknown, seen: unknown[]): unknown {
  if (typeof node !== 'object' || node === null) return node;
  const [kind, body] = Array.isArray(node) ? node : ['object', node];
  if (kind === 'undefined') return undefined;
  if (kind === 'bigint') return BigInt(body);
  if (kind === 'number') return Number(body);
  if (kind === 'same') return seen[body];
  const value = untagObject(kind, body, (item) => untag(item, seen));
  seen.push(value);
  return value;
}

function untagObject(shape: Shape, body: unknown, inner: (item: unknown) => unknown): unknown {
  switch (shape) {
    case 'object':
      return mapFields(body, inner);
    case 'bare':
      return Object.setPrototypeOf(mapFields(body, inner), null);
    case 'array': {
      const array: unknown[] = [];
      for (const item of body as unknown[]) {
        if (Array.isArray(item) && item[0] === 'hole') array.length++;
        else array.push(inner(item));
      }
      return array;
    }
    case 'date':
      return new Date((body as number | null) ?? Number.NaN);
    case 'map':
      return new Map((body as unknown[][]).map(([key, item]) => [inner(key), inner(item)]));
    case 'set':
      return new Set((body as unknown[]).map(inner));
    case 'buffer':
      return Buffer.from(body as string, 'base64');
    case 'bytes':
      return new Uint8Array(Buffer.from(body as string, 'base64'));
    default:
      throw new SyntaxError(`unknown tag ${JSON.stringify(shape)} in an encoded value`);
  }
}
