import { UsageError } from '../../base/errors.js';

type Named = { name: string };

const listed = (known: Named[]) => known.map(({ name }) => `"${name}"`).join(', ') || 'none';

/** The one of `known` that the user named in `where`. `what` says what they all are. */
export function findNamed<T extends Named>(where: string, name: string, known: T[], what: string): T {
  const found = known.find((one) => one.name === name);
  if (found) return found;
  throw new UsageError(`${where}: "${name}" is not a ${what}. This pipeline has ${listed(known)}.`);
}

/** As `findNamed`, but the name can be left out when there is only one. */
export function pick<T extends Named>(where: string, name: string | undefined, known: T[], what: string): T {
  if (name !== undefined) return findNamed(where, name, known, what);
  if (known.length === 1) return known[0];
  throw new UsageError(`${where} needs the name of a ${what}. This pipeline has ${listed(known)}.`);
}

/** Refuses a prop that has a key which names none of `known`. */
export function checkKeys(prop: string, given: object | undefined, known: Named[], what: string): void {
  for (const name of Object.keys(given ?? {})) findNamed(prop, name, known, what);
}
