import { Rejection } from './rejection.js';
import { decodeValue, encodeValue } from './values/codec.js';

/** A key as a primitive, so that equal keys are the same key of a Map. Ids can be compared only within one step. */
export type KeyId = string | number | bigint | boolean | null;

/** Starts the id of a key that cannot stand for itself: a Date, several fields, or a string that starts with this. */
const ENCODED = '\0';

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/**
 * A field's value, or else the value at a path such as `card.id`. What a record only inherits from `Object`, like
 * `constructor`, is missing.
 */
export function fieldOf(record: Record<string, unknown>, field: string): unknown {
  const value = record[field];
  if (value === undefined) return isPath(field) ? valueBelow(record, field) : undefined;
  return typeof value === 'function' && !Object.hasOwn(record, field) ? undefined : value;
}

export const isPath = (field: string): boolean => field.includes('.');

/** Each path's first name and the rest. They come from a pipeline's code, so there are few. */
const splitPaths = new Map<string, [string, string]>();

function splitPath(path: string): [string, string] {
  let parts = splitPaths.get(path);
  if (!parts) {
    const dot = path.indexOf('.');
    parts = [path.slice(0, dot), path.slice(dot + 1)];
    splitPaths.set(path, parts);
  }
  return parts;
}

function valueBelow(record: Record<string, unknown>, path: string): unknown {
  const parts = splitPath(path);
  const inner = record[parts[0]];
  return typeof inner === 'object' && inner !== null ? fieldOf(inner as Record<string, unknown>, parts[1]) : undefined;
}

/** Each place where `fieldOf` looks for a field, in order, as the names that lead to it. */
export function placesOf(field: string): string[][] {
  if (!isPath(field)) return [[field]];
  const [first, rest] = splitPath(field);
  return [[field], ...placesOf(rest).map((names) => [first, ...names])];
}

/** Throws a `Rejection` when the record can have no key. With no fields, every record has the key null. */
export function keyIdOf(record: unknown, fields: readonly string[]): KeyId {
  if (fields.length === 0) return null;
  if (!isRecord(record)) {
    throw new Rejection('key', `the record is ${describeType(record)}, so it has no key field "${fields[0]}"`);
  }
  if (fields.length > 1) return ENCODED + encodeValue(fields.map((field) => keyValue(record, field)));
  const value = keyValue(record, fields[0]);
  const standsForItself = typeof value === 'string' ? value.charCodeAt(0) !== 0 : !(value instanceof Date);
  return standsForItself ? (value as KeyId) : ENCODED + encodeValue([value]);
}

function keyValue(record: Record<string, unknown>, field: string): KeyId | Date {
  const value = fieldOf(record, field) ?? null;
  if (typeof value === 'number') return value + 0; // -0 + 0 is 0
  if (typeof value === 'string' || typeof value === 'bigint' || typeof value === 'boolean') return value;
  if (value === null) return null;
  if (value instanceof Date) return new Date(value);
  throw new Rejection('key', `key field "${field}" is ${describeType(value)}; a key must be a primitive or a Date`);
}

/** The values of the key's fields, in order. */
export function keyValuesOf(id: KeyId): unknown[] {
  return typeof id === 'string' && id.charCodeAt(0) === 0 ? (decodeValue(id.slice(1)) as unknown[]) : [id];
}

/** A fresh object of the key's fields. */
export function keyObjectOf(id: KeyId, fields: readonly string[]): Record<string, unknown> {
  const values = keyValuesOf(id);
  const key: Record<string, unknown> = {};
  for (let at = 0; at < fields.length; at++) key[fields[at]] = values[at];
  return key;
}

export function describeType(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return 'an array';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

/** Such a key never matches in a join or a lookup. */
export function hasNullField(id: KeyId): boolean {
  return id === null || (typeof id === 'string' && id.charCodeAt(0) === 0 && keyValuesOf(id).includes(null));
}
