import type { Change } from '../plan.js';
import { ANY_KEY, type Key } from './heap.js';
import { valueIn } from './inspector.js';
import { remembered } from './remembered.js';
import type { Captured } from './values.js';

type Scope = Record<string, unknown>;

/** The captured variables and objects that a step's functions read and change, by identity and not by name. */
export class Effects {
  /** By variable. */
  readonly changes = new Map<string, Change>();
  readonly #read = new Map<object, Set<Key>>();
  readonly #changed = new Map<Captured, Map<Key, string>>();
  readonly #variablesRead = new Map<Scope, Set<string>>();
  readonly #variablesChanged = new Map<Scope, Set<string>>();

  read({ object }: Captured, key: Key): void {
    remembered(this.#read, object, () => new Set()).add(key);
  }

  readVariable(scope: Scope, name: string): void {
    remembered(this.#variablesRead, scope, () => new Set()).add(name);
  }

  change(captured: Captured, key: Key, change: Change): void {
    this.read(captured, key);
    remembered(this.#changed, captured, () => new Map()).set(key, change.variable);
    this.#note(change);
  }

  changeVariable(scope: Scope, change: Change): void {
    this.readVariable(scope, change.variable);
    remembered(this.#variablesChanged, scope, () => new Set()).add(change.variable);
    this.#note(change);
  }

  /** Those of its changes that the other step can see. */
  changesSeenBy(other: Effects): Change[] {
    const seen = new Set<string>();
    for (const [captured, keys] of this.#changed) {
      for (const [key, variable] of keys) if (other.#reads(captured, key)) seen.add(variable);
    }
    for (const [scope, names] of this.#variablesChanged) {
      for (const name of names) if (!seen.has(name) && other.#readsVariable(scope, name)) seen.add(name);
    }
    return [...this.changes.values()].filter((change) => seen.has(change.variable));
  }

  #reads(captured: Captured, key: Key): boolean {
    const keys = this.#read.get(captured.object);
    if (keys && (key === ANY_KEY || keys.has(key))) return true;
    for (let whole: Captured | undefined = captured; whole; whole = whole.owner) {
      if (this.#read.get(whole.object)?.has(ANY_KEY)) return true;
    }
    return false;
  }

  #readsVariable(scope: Scope, name: string): boolean {
    return [...this.#variablesRead].some(([own, names]) => names.has(name) && isSameScope(scope, own));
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
