import type { KeyId } from '../keys.js';
import { byOrder, type Order } from '../order.js';
import { Agenda } from './agenda.js';
import type { Table } from './table.js';

const PART = 1;

export interface Timer {
  id: KeyId;
  due: number;
  order: Order;
}

/** One timer per key and time, in part 1 of a table. A cleared timer stays on the agenda and is passed over. */
export class Timers {
  readonly #byKey: Map<KeyId, Map<number, Order>>;
  #agenda = new Agenda<Timer>();

  constructor(private readonly table: Table<unknown>) {
    this.#byKey = table.part(PART) as Map<KeyId, Map<number, Order>>;
  }

  has(id: KeyId, due: number): boolean {
    return this.#byKey.get(id)?.has(due) ?? false;
  }

  set(timer: Timer): void {
    const { id, due, order } = timer;
    const timers = this.#byKey.get(id);
    if (timers) timers.set(due, order);
    else this.#byKey.set(id, new Map<number, Order>().set(due, order));
    this.table.touch(id, PART);
    this.#agenda.add(due, timer);
  }

  clear(id: KeyId, due: number): void {
    const timers = this.#byKey.get(id);
    if (!timers?.delete(due)) return;
    if (timers.size === 0) this.#byKey.delete(id);
    this.table.touch(id, PART);
  }

  clearAll(id: KeyId): void {
    if (this.#byKey.delete(id)) this.table.touch(id, PART);
  }

  /** Fires what is due in order, including the later timers that `fire` itself sets. */
  fireUpTo(clock: number, fire: (timer: Timer) => void): void {
    while (this.#agenda.next <= clock) {
      for (const timer of this.#agenda.take().sort(byOrder)) {
        if (this.#byKey.get(timer.id)?.get(timer.due) !== timer.order) continue;
        this.clear(timer.id, timer.due);
        fire(timer);
      }
    }
  }

  reindex(): void {
    this.#agenda = new Agenda();
    for (const [id, timers] of this.#byKey)
      for (const [due, order] of timers) this.#agenda.add(due, { id, due, order });
  }
}
