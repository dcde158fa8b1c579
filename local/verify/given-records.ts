import { isPrimitive } from '../../base/values/check.js';

/** A record, and its encoding when a function was given it. */
export interface Given {
  record: unknown;
  encoded: string;
}

function objectsIn(value: unknown): Set<object> {
  const found = new Set(isPrimitive(value) ? [] : [value as object]);
  for (const object of found) {
    if (ArrayBuffer.isView(object)) continue;
    const parts = object instanceof Map || object instanceof Set ? [...object] : Object.values(object);
    for (const part of parts) if (!isPrimitive(part)) found.add(part);
  }
  return found;
}

/** The records that stateful steps were given. A step may keep one, or a part of one, but may not change it later. */
export class GivenRecords {
  readonly #byPart = new WeakMap<object, Given>();

  add(given: Given): void {
    for (const part of objectsIn(given.record)) this.#byPart.set(part, given);
  }

  keptIn(state: unknown): Given[] {
    return [...new Set([...objectsIn(state)].flatMap((part) => this.#byPart.get(part) ?? []))];
  }
}
