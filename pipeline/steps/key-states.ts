import type { KeyId } from '../../base/keys.js';
import type { Cells } from '../../state/cells.js';
import type { KeyedStore } from '../../state/store.js';
import type { Names, Traits } from './kind.js';
import type { OptionReader } from './option-reader.js';

export interface Keyed {
  partitionBy: Names;
  ttlMs?: number;
}

export const defineKeyed = (read: OptionReader): Keyed => ({
  partitionBy: read.names('partitionBy'),
  ttlMs: read.optional('ttl', read.duration),
});

export const keyedTraits = ({ partitionBy, ttlMs }: Keyed): Pick<Traits, 'keys' | 'clockGrain'> => ({
  keys: [partitionBy],
  clockGrain: ttlMs === undefined ? undefined : 0,
});

export interface StateCell {
  state: unknown;
  /** Present under a ttl. */
  expires?: number;
}

/** A state for each key, forgotten a ttl after its last use. Each `now` is the later of the clock and a record's time. */
export class KeyStates {
  readonly #cells: Cells<StateCell>;

  constructor(
    store: KeyedStore,
    private readonly ttlMs: number | undefined,
  ) {
    // A cell that was stored before the step had a ttl is due at once, so that `expire` starts its ttl.
    this.#cells = store.cells('states', ttlMs === undefined ? {} : { dueOf: (cell) => cell.expires ?? -Infinity });
  }

  has(key: KeyId, now: number): boolean {
    return this.#isAlive(this.#cells.get(key), now);
  }

  /** The key's cell, to be changed in place. Its ttl starts again. */
  use(key: KeyId, now: number): StateCell | undefined {
    const cell = this.#cells.getForUpdate(key);
    if (!cell || !this.#isAlive(cell, now)) return undefined;
    if (this.ttlMs !== undefined) cell.expires = Math.max(cell.expires ?? -Infinity, now + this.ttlMs);
    // This is left from code that had a ttl. One that is put back later must not count from then.
    else if (cell.expires !== undefined) delete cell.expires;
    return cell;
  }

  create(key: KeyId, state: unknown, now: number): StateCell {
    const cell = this.ttlMs === undefined ? { state } : { state, expires: now + this.ttlMs };
    this.#cells.put(key, cell);
    return cell;
  }

  delete(key: KeyId): void {
    this.#cells.delete(key);
  }

  /** Frees the states that the clock has expired. */
  expire(clock: number): void {
    for (let keys = this.#cells.takeDue(clock); keys; keys = this.#cells.takeDue(clock)) {
      for (const key of keys) {
        const { state, expires } = this.#cells.get(key) as StateCell;
        if (expires === undefined) this.create(key, state, clock);
        else this.delete(key);
      }
    }
  }

  #isAlive(cell: StateCell | undefined, now: number): boolean {
    return cell !== undefined && (this.ttlMs === undefined || cell.expires === undefined || now < cell.expires);
  }
}
