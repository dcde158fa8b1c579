import { types } from 'node:util';
import type { Inspector } from './inspector.js';
import type { UserFunction } from './syntax.js';

/** A property that the code picks at run time, or all of an object's properties. */
export const ANY_KEY = Symbol('any key');
export type Key = string | typeof ANY_KEY;

/** The most entries that are looked at in one table, and the most values that one variable is taken to hold. */
export const MAX_VALUES = 256;

/** The properties of an object and its prototypes that have this name, nearest first. No getter or trap is run. */
export function propertiesNamed(object: object, key: string, inspector: Inspector): PropertyDescriptor[] {
  if (key.startsWith('#')) return [{ value: inspector.privatesOf(object).get(key) }];
  const found: PropertyDescriptor[] = [];
  for (let at = object; at && !types.isProxy(at); at = Object.getPrototypeOf(at)) {
    const property = Object.getOwnPropertyDescriptor(at, key);
    if (property) found.push(property);
  }
  return found;
}

/** The first entries of an array, map, set or other object. */
export function entriesOf(object: object): PropertyDescriptor[] {
  if (types.isProxy(object) || ArrayBuffer.isView(object)) return [];
  if (types.isMap(object) || types.isSet(object)) {
    const values = types.isMap(object) ? Map.prototype.values.call(object) : Set.prototype.values.call(object);
    return first(values).map((value) => ({ value }));
  }
  const keys = Array.isArray(object) ? Array.prototype.keys.call(object) : Object.keys(object);
  return first<string | number>(keys).flatMap((key) => Object.getOwnPropertyDescriptor(object, key) ?? []);
}

function first<T>(values: Iterable<T>): T[] {
  const taken: T[] = [];
  for (const value of values) if (taken.push(value) === MAX_VALUES) break;
  return taken;
}

export const isObject = (value: unknown): value is object => Object(value) === value;

export const sourceOf = (fn: UserFunction): string => Function.prototype.toString.call(fn);

/** Built-in and bound functions, and proxies, have no source text. */
export const isNative = (fn: object): boolean =>
  typeof fn === 'function' && sourceOf(fn as UserFunction).endsWith('{ [native code] }');
