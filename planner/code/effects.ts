import type { Change } from '../plan.js';
import { ANY_KEY, type Key } from './heap.js';
import { valueIn } from './inspector.js';
import type { Captured } from './values.js';

type Scope = Record<string, unknown>;

/** The captured variables and objects that a step's functions read and change, by identity and not by name. */
export class Effects {
  /** By variable. */
  readonly changes = new Map<string, Change>();
  readonly #read = new Map<object, Set<Key>>();
  readonly #changed: { object: object; key: Key; owners: object[]; variable: string }[] = [];
  readonly #variablesRead = new Map<object, Set<string>>();
  readonly #variablesChanged: { scope: Scope; variable: string }[] = [];

  read({ object }: Captured, key: Key): void {
    this.#read.set(object, (this.#read.get(object) ?? new Set<Key>()).add(key));
  }

  readVariable(scope: Scope, name: string): void {
    this.#variablesRead.set(scope, (this.#variablesRead.get(scope) ?? new Set<string>()).add(name));
  }

  change(captured: Captured, key: Key, change: Change): void {
    const owners: object[] = [];
    for (let owner = captured.owner; owner; owner = owner.owner) owners.push(owner.object);
    this.read(captured, key);
    this.#changed.push({ object: captured.object, key, owners, variable: change.variable });
    this.#note(change);
  }

  changeVariable(scope: Scope, change: Change): void {
    this.readVariable(scope, change.variable);
    this.#variablesChanged.push({ scope, variable: change.variable });
    this.#note(change);
  }

  /** Those of its changes that the other step can see. */
  changesSeenBy(other: Effects): Change[] {
    const ofObjects = this.#changed.filter(({ object, key, owners }) => {
      const keys = other.#read.get(object);
      if (keys && (key === ANY_KEY || keys.has(key))) return true;
      return [object, ...owners].some((whole) => other.#read.get(whole)?.has(ANY_KEY));
    });
    const ofVariables = this.#variablesChanged.filter(({ scope, variable }) =>
      [...other.#variablesRead].some(([theirs, names]) => names.has(variable) && isSameScope(scope, theirs as Scope)),
    );
    const variables = new Set([...ofObjects, ...ofVariables].map((it) => it.variable));
    return [...this.changes.values()].filter((change) => variables.has(change.variable));
  }

  #note(change: Change): void {
    if (!this.changes.has(change.variable)) this.changes.set(change.variable, change);
  }
}

/** V8 gives each function a copy of its scopes, so two with the same variables and values are taken to be one. */
function isSameScope(a: Scope, b: Scope): boolean {
  if (a === b) return true;
  const names = Object.keys(a);
  return (
    names.length === Object.keys(b).length &&
    names.every((name) => name in b && Object.is(valueIn(a, name), valueIn(b, name)))
  );
}
