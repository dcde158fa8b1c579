import { ANY_KEY, type Key } from './heap.js';

/**
 * What an expression may evaluate to. Primitives, records and a step's declared state have no value here, because
 * changing them is never hidden state.
 */
export type Value = Captured | Fresh | Closure;

/** An object or function that exists once the pipeline has loaded, and so outlives every call of a step. */
export class Captured {
  constructor(
    readonly object: object,
    /** How the code first reached it, like `stats.byUser`. */
    readonly name: string,
    /** The helpers that were being followed at that time. */
    readonly helpers: readonly string[],
    /** The object that it was found in, unless it was found in a variable. */
    readonly owner?: Captured,
  ) {}
}

/** An object that a call of the step makes. Changing it is harmless, but it may hold captured objects. */
export class Fresh {
  readonly properties = new Map<Key, Set<Value>>();
  /** The objects that were spread into it. */
  readonly copied = new Set<Value>();
  /** Set for an instance of a captured class. */
  prototype: Captured | undefined;

  property(key: Key = ANY_KEY): Set<Value> {
    if (!this.properties.has(key)) this.properties.set(key, new Set());
    return this.properties.get(key) as Set<Value>;
  }
}

/** What may go into a function and come out of it. As a value, it is a function that a call of the step makes. */
export class Closure {
  readonly self = new Set<Value>();
  readonly args: Set<Value>[] = [];
  readonly results = new Set<Value>();
}

/** What each argument of a call may be. */
export type Args = readonly Value[][];
