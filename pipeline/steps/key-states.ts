import type { KeyId } from '../../base/keys.js';
import { NotAValue, notAValueProblem } from '../../base/values/check.js';
import { decodeValue, encodeState } from '../../base/values/codec.js';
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

type Migrate = (state: unknown, fromVersion: number) => unknown;

/** For the steps whose state has a shape of the user's choosing. */
export interface Versioned {
  version: number;
  migrate?: Migrate;
}

export const defineVersioned = (read: OptionReader): Versioned => ({
  version: read.count('version', 1) ?? 1,
  migrate: read.optional('migrate', read.fn<Migrate>),
});

export const versionedTraits = ({ version, migrate }: Versioned): Pick<Traits, 'schema'> =>
  version > 1 ? { schema: { version, ...(migrate && { hasMigrate: true }) } } : {};

/** The result is copied as saving it would. So it is known to be a value, and no two keys share an object. */
function migrated(migrate: Migrate, state: unknown, fromVersion: number): unknown {
  const result = migrate(state, fromVersion);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new TypeError('migrate returned a promise, and it cannot be async');
  }
  if (result === undefined && state !== undefined) throw new TypeError('migrate returned nothing in place of a state');
  try {
    return decodeValue(encodeState(result));
  } catch (error) {
    throw error instanceof NotAValue ? new TypeError(`it ${notAValueProblem('made', error.message)}`) : error;
  }
}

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
    migrate?: Migrate,
  ) {
    // A cell that was stored before the step had a ttl is due at once, so that `expire` starts its ttl.
    this.#cells = store.cells('states', ttlMs === undefined ? {} : { dueOf: (cell) => cell.expires ?? -Infinity });
    store.versioned = migrate && {
      keys: () => this.#cells.all.keys(),
      migrate: (key, fromVersion) => {
        // It is not noted as a change, because the next save is a snapshot.
        const cell = this.#cells.get(key) as StateCell;
        cell.state = migrated(migrate, cell.state, fromVersion);
      },
    };
  }

  has(key: KeyId, now: number): boolean {
    return this.#isAlive(this.#cells.get(key), now);
  }

  /** Null if the key has no state. */
  stateOf(key: KeyId): unknown {
    return this.#cells.get(key)?.state ?? null;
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
