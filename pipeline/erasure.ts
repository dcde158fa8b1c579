import { hash } from 'node:crypto';
import { UsageError } from '../base/errors.js';
import { type KeyId, keyValuesOf } from '../base/keys.js';
import { toJson } from '../formats/json/stringify.js';
import type { StateSchema } from '../state/schema.js';
import type { KeyedStore } from '../state/store.js';
import { createOperator, isStateful, type Step, schemaOf, tableOf } from './step.js';
import type { Operator, Outlet } from './steps/kind.js';

/** Names a key that is to be forgotten, without holding it. So it can be sent and stored for as long as need be. */
export interface Erasure {
  /** Sorted. */
  fields: string[];
  /** Of the fields' values. */
  digest: string;
}

/** Values are compared as JSON, which is how a user writes them. A `Date` is its ISO text. */
export const digestOf = (values: readonly unknown[]): string => hash('sha256', toJson(values), 'base64url');

export function erasureOf(key: Readonly<Record<string, unknown>>): Erasure {
  const fields = Object.keys(key).sort();
  // With no fields, every key of every step would match.
  if (fields.length === 0) throw new UsageError('The key to erase must have at least one field, like {"uid":"ann"}.');
  return { fields, digest: digestOf(fields.map((field) => key[field])) };
}

/** The digests for each list of fields. A key is then hashed once for a list, however many erasures there are. */
export function byFields(erasures: readonly Erasure[]): { fields: string[]; digests: Set<string> }[] {
  const groups = new Map<string, { fields: string[]; digests: Set<string> }>();
  for (const { fields, digest } of erasures) {
    const group = groups.get(toJson(fields)) ?? { fields, digests: new Set() };
    groups.set(toJson(fields), group);
    group.digests.add(digest);
  }
  return [...groups.values()];
}

/**
 * Gives the digest by which a key is erased, if it is. Undefined when the key of neither input includes all the fields
 * of any erasure.
 */
export function erasureMatcher({ keys }: Pick<StateSchema, 'keys'>, erasures: readonly Erasure[]) {
  const sides = toJson(keys[0]) === toJson(keys[1]) ? [keys[0]] : keys;
  const tests = byFields(erasures)
    .flatMap(({ fields, digests }) => sides.map((side) => ({ places: fields.map((it) => side.indexOf(it)), digests })))
    .filter(({ places }) => !places.includes(-1));
  if (tests.length === 0) return undefined;
  return (key: KeyId): string | undefined => {
    const values = keyValuesOf(key);
    for (const { places, digests } of tests) {
      const digest = digestOf(places.map((place) => values[place]));
      if (digests.has(digest)) return digest;
    }
    return undefined;
  };
}

export const hasStore = (step: Step): boolean => isStateful(step) || tableOf(step) !== undefined;

/** A table's rows go by the table's own key, so that all the steps that read it forget the same rows. */
export const matcherFor = (step: Step, erasures: readonly Erasure[]) =>
  hasStore(step) ? erasureMatcher(schemaOf(tableOf(step) ?? step), erasures) : undefined;

/**
 * Takes the erased keys out of a step's store, and returns each with its digest. If there were any, the step must go on
 * with the operator that is returned, and its next save must be a snapshot.
 *
 * The step is rebuilt from what remains, as it would be after a restart. So no step or part needs code for erasing, and
 * nothing stays behind in an index or a cache.
 */
export function eraseKeys(
  step: Step,
  outlet: Outlet,
  store: KeyedStore,
  erasures: readonly Erasure[],
): { erased: Map<KeyId, string>; operator: Operator | undefined } | undefined {
  const matches = matcherFor(step, erasures);
  if (!matches) return undefined;
  const parts = [...store.parts];
  const erased = new Map<KeyId, string>();
  for (const [, part] of parts) {
    for (const [key] of part.entries(true)) {
      const digest = key === undefined ? undefined : matches(key);
      if (digest) erased.set(key as KeyId, digest);
    }
  }
  if (erased.size === 0) return undefined;

  // The new operator declares its parts under the same names, and they take the old ones' places.
  const operator = createOperator(step, outlet, store);
  for (const [name, part] of parts) {
    const rebuilt = store.parts.get(name);
    for (const entry of part.entries(true)) if (!erased.has(entry[0] as KeyId)) rebuilt?.restore(entry, undefined);
  }
  return { erased, operator };
}
