import type { KeyId } from '../base/keys.js';
import { byOrder, type Order } from '../base/order.js';
import { Cells } from './cells.js';
import type { Entry, Part } from './part.js';

/** `order` is when the row's key was added. */
interface Cell {
  order: Order;
  row: unknown;
}

/** A snapshot, or the rows from before the first. */
interface Generation {
  number: number;
  /** Null for one that is sent in a single part, and never repeated. */
  id: string | null;
}

/** How far the table has got through its snapshots. Every lane hears of each one, so all agree on this. */
interface Progress {
  /** How often a part has been opened or closed. */
  events: number;
  current: Generation;
  /** The snapshot that is being received, and the number of the part that it expects next. */
  staged: (Generation & { nextPart: number }) | null;
  /** Where a row goes. The rows of a part that is a repeat, or whose snapshot was given up, go nowhere. */
  target: 'current' | 'staged' | 'nowhere';
}

/**
 * A table's rows, or one lane's share of them. A snapshot is gathered beside the current rows until it is complete.
 *
 * Several lanes and steps may save the same row, and a lane may restore all of those saves. So applying an entry twice
 * changes nothing, and an entry names its generation, by which a row of a replaced snapshot is known.
 */
export class TableRows implements Part {
  #progress: Progress = { events: 0, current: { number: 0, id: null }, staged: null, target: 'current' };
  #savedEvents = 0;
  /** The cells of the current and the staged generation, by its number. */
  #generations = new Map<number, Cells<Cell>>([[0, new Cells({})]]);
  #current = this.#generations.get(0) as Cells<Cell>;
  #all: readonly unknown[] | undefined;

  get(key: KeyId): unknown {
    return this.#current.get(key)?.row;
  }

  /** In the order in which their keys were added. It is the same array until the table changes. */
  get all(): readonly unknown[] {
    this.#all ??= Object.freeze([...this.#current.all.values()].sort(byOrder).map(({ row }) => row));
    return this.#all;
  }

  put(key: KeyId, row: unknown, order: Order): void {
    const cells = this.#target();
    cells?.put(key, { order: cells.get(key)?.order ?? order, row });
  }

  delete(key: KeyId): void {
    this.#target()?.delete(key);
  }

  /** The rows up to `closePart` are this part of a snapshot. Returns false if that gives up a snapshot that had an id. */
  openPart(id: string | null, part: number): boolean {
    const { events, current, staged } = this.#progress;
    const next = { events: events + 1, current };
    if (part === 0 && (id === null || (id !== staged?.id && id !== current.id))) {
      this.#moveTo({ ...next, staged: { number: next.events, id, nextPart: 1 }, target: 'staged' });
      return !staged?.id;
    }
    if (staged?.id !== id || part < staged.nextPart) this.#moveTo({ ...next, staged, target: 'nowhere' });
    else if (part > staged.nextPart) {
      this.#moveTo({ ...next, staged: null, target: 'nowhere' });
      return false;
    } else this.#moveTo({ ...next, staged: { ...staged, nextPart: part + 1 }, target: 'staged' });
    return true;
  }

  /** After the last part, the snapshot takes the place of the current rows. */
  closePart(isLast: boolean): void {
    const { events, current, staged, target } = this.#progress;
    const complete = isLast && target === 'staged' && staged;
    this.#moveTo({
      events: events + 1,
      current: complete ? { number: complete.number, id: complete.id } : current,
      staged: complete ? null : staged,
      target: 'current',
    });
  }

  *entries(all: boolean): Iterable<Entry> {
    if (this.#progress.events > (all ? 0 : this.#savedEvents)) yield [undefined, this.#progress];
    for (const [number, cells] of this.#generations) {
      for (const [key, cell] of cells.entries(all) as Iterable<[KeyId, Cell?]>) {
        yield cell ? [key, number, cell.order, cell.row] : [key, number];
      }
    }
  }

  markSaved(): void {
    this.#savedEvents = this.#progress.events;
    for (const cells of this.#generations.values()) cells.markSaved();
  }

  restore(entry: Entry): void {
    if (entry[0] === undefined) {
      const progress = entry[1] as Progress;
      if (progress.events > this.#progress.events) this.#moveTo(progress);
      return;
    }
    const [key, number, order, row] = entry as [KeyId, number, Order?, unknown?];
    this.#generations.get(number)?.restore(order ? [key, { order, row }] : [key], undefined);
    this.#all = undefined;
  }

  #target(): Cells<Cell> | undefined {
    const { target, staged } = this.#progress;
    if (target !== 'current') return target === 'staged' ? this.#generations.get(staged?.number as number) : undefined;
    this.#all = undefined;
    return this.#current;
  }

  #moveTo(progress: Progress): void {
    const { current, staged } = progress;
    if (current.number !== this.#progress.current.number) this.#all = undefined;
    const numbers = staged ? [current.number, staged.number] : [current.number];
    this.#generations = new Map(numbers.map((number) => [number, this.#generations.get(number) ?? new Cells({})]));
    this.#current = this.#generations.get(current.number) as Cells<Cell>;
    this.#progress = progress;
  }
}
