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

/** Most keys have one timer, and a Map for each would be most of their cost. */
type Cell = Timer | Map<number, Timer>;

/** One timer per key and time, in part 1 of a table. A cleared timer stays on the agenda and is passed over. */
export class Timers {
  readonly #byKey: Map<KeyId, Cell>;
  #agenda = new Agenda<Timer>();

  constructor(private readonly table: Table<unknown>) {
    this.#byKey = table.part(PART) as Map<KeyId, Cell>;
  }

  get(id: KeyId, due: number): Timer | undefined {
    const cell = this.#byKey.get(id);
    return cell instanceof Map ? cell.get(due) : cell?.due === due ? cell : undefined;
  }

  /** The key must have no timer at that time yet. */
  set(timer: Timer): void {
    const { id, due } = timer;
    const cell = this.#byKey.get(id);
    if (cell instanceof Map) cell.set(due, timer);
    else this.#byKey.set(id, cell ? new Map<number, Timer>().set(cell.due, cell).set(due, timer) : timer);
    this.table.touch(id, PART);
    this.#agenda.add(due, timer);
  }

  clear(id: KeyId, due: number): void {
    const cell = this.#byKey.get(id);
    if (!(cell instanceof Map ? cell.delete(due) : cell?.due === due)) return;
    if (!(cell instanceof Map) || cell.size === 0) this.#byKey.delete(id);
    this.table.touch(id, PART);
  }

  clearAll(id: KeyId): void {
    if (this.#byKey.delete(id)) this.table.touch(id, PART);
  }

  /** Fires what is due in order, including the later timers that `fire` itself sets. */
  fireUpTo(clock: number, fire: (timer: Timer) => void): void {
    while (this.#agenda.next <= clock) {
      for (const timer of this.#agenda.take().sort(byOrder)) {
        if (this.get(timer.id, timer.due) !== timer) continue;
        this.clear(timer.id, timer.due);
        fire(timer);
      }
    }
  }

  reindex(): void {
    this.#agenda = new Agenda();
    for (const cell of this.#byKey.values()) {
      for (const timer of cell instanceof Map ? cell.values() : [cell]) this.#agenda.add(timer.due, timer);
    }
  }
}
