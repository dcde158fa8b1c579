/** Twice the nesting that input may have, so that steps can wrap any record. The limit also catches cycles. */
const MAX_DEPTH = 1000;

/** Thrown for something that could not survive a hop or a restart unchanged. The message describes it. */
export class NotAValue extends Error {}

export type Shape = 'object' | 'bare' | 'array' | 'date' | 'map' | 'set' | 'bytes' | 'buffer';

const SHAPES = new Map<unknown, Shape>([
  [null, 'bare'],
  [Date.prototype, 'date'],
  [Map.prototype, 'map'],
  [Set.prototype, 'set'],
  [Uint8Array.prototype, 'bytes'],
  [Buffer.prototype, 'buffer'],
]);

/** Which kind of value an object is. Throws `NotAValue` for anything else, functions and symbols included. */
export function shapeOf(value: unknown, depth: number): Shape {
  if (typeof value !== 'object') throw new NotAValue(`a ${typeof value}`);
  if (depth > MAX_DEPTH) throw new NotAValue(`a cycle, or more than ${MAX_DEPTH} levels of nesting`);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return 'object';
  if (prototype === Array.prototype) return arrayShape(value as unknown[]);
  const shape = SHAPES.get(prototype);
  if (!shape) throw new NotAValue(`an instance of ${prototype.constructor?.name || 'a class'}`);
  return shape;
}

function arrayShape(array: unknown[]): Shape {
  // Named properties are listed after indexes, so only the last key matters. Listing keys costs a string per element,
  // so a long array is checked only if it looks like a RegExp match.
  const last = array.length <= 16 || 'index' in array ? Object.keys(array).at(-1) : undefined;
  if (last !== undefined && !/^\d+$/.test(last)) throw new NotAValue(`an array with a property "${last}"`);
  return 'array';
}

/** Whether it is a primitive that can be stored, which is any but a symbol. */
export function isPrimitive(value: unknown): boolean {
  return typeof value === 'object' ? value === null : typeof value !== 'function' && typeof value !== 'symbol';
}

/** A deep copy. Throws `NotAValue`. */
export function copyValue<T>(value: T, depth = 0): T {
  if (isPrimitive(value)) return value;
  const shape = shapeOf(value, depth);
  if (shape === 'object' || shape === 'bare') {
    const copy = shape === 'object' ? { ...value } : Object.assign(Object.create(null), value);
    for (const key in copy) if (!isPrimitive(copy[key])) copy[key] = copyValue(copy[key], depth + 1);
    return copy;
  }
  return copyContainer(value, shape, (item) => copyValue(item, depth + 1)) as T;
}

/** Whether it is a plain object of primitives, which is a value as it stands. */
export function isFlatObject(value: unknown): boolean {
  if (isPrimitive(value) || Object.getPrototypeOf(value) !== Object.prototype) return false;
  // A `toJSON` that is not enumerable would be called for this object, but not for its copy.
  if (Object.hasOwn(value as object, 'toJSON')) return false;
  const fields = value as Record<string, unknown>;
  for (const key in fields) if (!isPrimitive(fields[key])) return false;
  return true;
}

function copyContainer(value: unknown, shape: Shape, copy: (item: unknown) => unknown): unknown {
  switch (shape) {
    case 'array':
      return (value as unknown[]).map(copy);
    case 'date':
      return new Date(value as Date);
    case 'map':
      return new Map(Array.from(value as Map<unknown, unknown>, ([key, item]) => [copy(key), copy(item)]));
    case 'set':
      return new Set(Array.from(value as Set<unknown>, copy));
    default:
      return shape === 'buffer' ? Buffer.from(value as Buffer) : (value as Uint8Array).slice();
  }
}

/** Throws what `copyValue` would, without the cost of copying objects and arrays. */
function checkValue(value: unknown, depth: number): void {
  if (isPrimitive(value)) return;
  const shape = shapeOf(value, depth);
  const fields = value as Record<string, unknown>;
  if (shape === 'array') for (const item of value as unknown[]) checkValue(item, depth + 1);
  else if (shape === 'object') for (const key in fields) checkValue(fields[key], depth + 1);
  else copyValue(value, depth);
}

/** What in it is not a value, like "an instance of Money"; undefined when all of it is. */
export function whyNotValue(value: unknown): string | undefined {
  try {
    if (!isFlatObject(value)) checkValue(value, 0);
    return undefined;
  } catch (error) {
    if (error instanceof NotAValue) return error.message;
    throw error;
  }
}

/** The sentence that follows a step's name when it `did` ("emitted", "stored") something that is not a value. */
export function notAValueProblem(did: string, what: string): string {
  return (
    `${did} ${what}, which cannot be sent between lanes or stored. ` +
    'Use plain objects of plain fields, arrays, primitives, Date, Map, Set and Uint8Array.'
  );
}
