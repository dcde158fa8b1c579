import type { KeyId } from '../keys.js';
import { Agenda } from './agenda.js';
import { Table } from './table.js';

export interface StateCell {
  state: unknown;
  /** Present under a ttl: the state is gone for a record once its own time, or the clock, has reached this. */
  expires?: number;
}

/** Expiry is decided on access, so the sweep only frees memory and can be this coarse. */
const SWEEPS_PER_TTL = 8;

/** A state per key, in part 0 of a table, each forgotten a ttl after its last use. */
export class KeyStates {
  readonly #cells: Map<KeyId, StateCell>;
  #sweeps = new Agenda<[KeyId, StateCell]>();
  /** Keys that were stored before the step had a ttl. Theirs starts when the clock next moves. */
  #withoutExpiry: KeyId[] = [];

  constructor(
    private readonly ttlMs: number | undefined,
    readonly table = new Table<unknown>(),
  ) {
    this.#cells = table.part() as Map<KeyId, StateCell>;
  }

  /** `now` is the later of the clock and the record's time. */
  get(id: KeyId, now: number): StateCell | undefined {
    const cell = this.#cells.get(id);
    return this.ttlMs !== undefined && (cell?.expires ?? Number.NaN) <= now ? undefined : cell;
  }

  create(id: KeyId, state: unknown): StateCell {
    const cell = this.ttlMs === undefined ? { state } : { state, expires: undefined };
    this.#cells.set(id, cell);
    return cell;
  }

  /** Notes that the cell may have changed, and keeps it for a ttl after `time`. */
  use(id: KeyId, cell: StateCell, time: number): void {
    this.table.touch(id);
    if (this.ttlMs === undefined) {
      // It is left from earlier code. A ttl that is put back later must not count from then.
      if (cell.expires !== undefined) delete cell.expires;
      return;
    }
    const isNew = cell.expires === undefined;
    cell.expires = Math.max(cell.expires ?? -Infinity, time + this.ttlMs);
    if (isNew) this.#plan(id, cell);
  }

  delete(id: KeyId): void {
    if (this.#cells.delete(id)) this.table.touch(id);
  }

  sweep(clock: number): void {
    if (this.#withoutExpiry.length > 0) this.#startExpiries(clock);
    while (this.#sweeps.next <= clock) {
      for (const [id, cell] of this.#sweeps.take()) {
        if (this.#cells.get(id) !== cell) continue;
        if (this.get(id, clock)) this.#plan(id, cell);
        else this.delete(id);
      }
    }
  }

  reindex(): void {
    this.#sweeps = new Agenda();
    this.#withoutExpiry = [];
    if (this.ttlMs === undefined) return;
    for (const [id, cell] of this.#cells) {
      if (cell.expires === undefined) this.#withoutExpiry.push(id);
      else this.#plan(id, cell);
    }
  }

  #startExpiries(clock: number): void {
    for (const id of this.#withoutExpiry.splice(0)) {
      const cell = this.#cells.get(id);
      if (cell && cell.expires === undefined) this.use(id, cell, clock);
    }
  }

  #plan(id: KeyId, cell: StateCell): void {
    if (this.ttlMs === undefined || cell.expires === undefined) return;
    const grainMs = Math.ceil(this.ttlMs / SWEEPS_PER_TTL);
    this.#sweeps.add(Math.ceil(cell.expires / grainMs) * grainMs, [id, cell]);
  }
}
