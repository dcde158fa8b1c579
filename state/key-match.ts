import { UsageError } from '../base/errors.js';
import { groupOfHash, hashed, NO_FIELDS_HASH } from '../base/key-groups.js';
import { isRecord, keyValuesOf } from '../base/keys.js';
import type { KeyTest } from './save-lines.js';
import type { StateSchema } from './schema.js';

/** Some or all of a key's fields, as a user gives them. A path such as `card.id` is one name. */
export type GivenKey = Readonly<Record<string, unknown>>;

/** Checks a key that a user gave. `{ card: { id: 7 } }` becomes `{ 'card.id': 7 }`. */
export function givenKey(value: unknown): GivenKey {
  if (!isRecord(value) || value instanceof Date) {
    throw new UsageError('A key must be an object of its fields, like {"uid":"ann"}.');
  }
  const fieldsOf = (name: string, member: unknown): [string, unknown][] => {
    const isKeyValue = ['string', 'number', 'bigint', 'boolean'].includes(typeof member);
    if (isKeyValue || member === null || member instanceof Date) return [[name, member]];
    const inner = isRecord(member) ? Object.entries(member) : [];
    if (inner.length > 0) return inner.flatMap(([below, it]) => fieldsOf(`${name}.${below}`, it));
    throw new UsageError(`The key's field "${name}" must be a string, a number, a boolean, a date or null.`);
  };
  return Object.fromEntries(Object.entries(value).flatMap(([name, member]) => fieldsOf(name, member)));
}

/** The stored values that a given one stands for. JSON has no dates, and cannot tell a small bigint from a number. */
function formsOf(value: unknown): unknown[] {
  if (Number.isSafeInteger(value)) return [value, BigInt(value as number)];
  const date = typeof value === 'string' && /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(value) && new Date(value);
  return date && !Number.isNaN(date.getTime()) ? [value, date] : [value];
}

const isSame = (a: unknown, b: unknown) =>
  a instanceof Date && b instanceof Date ? a.getTime() === b.getTime() : a === b;

/**
 * For each given field, its place in the step's key and the values that it may have there. Undefined unless the key
 * includes all of them, under the names of either input. With no fields, only a step with one global state is meant.
 */
function wantedOf({ keys }: Pick<StateSchema, 'keys'>, key: GivenKey): Map<number, unknown[]> | undefined {
  const given = Object.keys(key);
  const names = keys.find((side) => (given.length > 0 ? given.every((it) => side.includes(it)) : side.length === 0));
  return names && new Map(given.map((name) => [names.indexOf(name), formsOf(key[name])]));
}

/** Tells which of a step's keys have the given fields. Undefined if the step's key does not include them all. */
export function keyMatcher(schema: Pick<StateSchema, 'keys'>, key: GivenKey): KeyTest | undefined {
  const wanted = wantedOf(schema, key);
  if (!wanted) return undefined;
  const places = [...wanted];
  return (id) => {
    const values = keyValuesOf(id);
    return places.every(([place, forms]) => forms.some((form) => isSame(form, values[place])));
  };
}

/** The key groups that matching keys can be in. Undefined if a field of `routedBy` is not given, so that any can. */
export function groupsOfKey(schema: StateSchema, routedBy: readonly string[], key: GivenKey): number[] | undefined {
  const wanted = wantedOf(schema, key);
  let hashes = [NO_FIELDS_HASH];
  for (const field of routedBy) {
    const forms = wanted?.get(schema.keys[0].indexOf(field));
    if (!forms) return undefined;
    hashes = hashes.flatMap((hash) => forms.map((form) => hashed(hash, form)));
  }
  return [...new Set(hashes.map(groupOfHash))];
}
