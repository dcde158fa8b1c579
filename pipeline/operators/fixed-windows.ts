import type { KeyId } from '../keys.js';
import { compareOrders, type Order } from '../order.js';
import type { Step } from '../step.js';
import { Agenda } from './agenda.js';
import type { Operator, Outlet } from './operator.js';
import { Table } from './table.js';
import { Totals } from './totals.js';

/** A window's totals for one key, then the stamp of its first record. In one array, it is one cache miss a record. */
type Cell = unknown[];

/** Tumbling and sliding windows. A table's part is a window's end, so that closing drops it whole. */
export function fixedWindows(step: Step<'aggregate'>, sizeMs: number, everyMs: number, outlet: Outlet): Operator {
  const fields = new Totals(step, outlet);
  const table = new Table<Cell>();
  let ends = new Agenda<null>();
  // A Map lists its keys as they were added, which is the order of first records unless it was restored.
  const restored = new Set<number>();

  // Most records fall in the same windows as the one before: these, latest first. They are forgotten as the
  // clock moves, so that V8 has seen a window opened before it compiles `onRecord`.
  let recent = { lastEnd: Number.NaN, windows: [] as Map<KeyId, Cell>[] };

  const orderOf = (cell: Cell) => cell.slice(step.fields.length) as Order;
  const inOrder = (cells: Map<KeyId, Cell>) =>
    new Map([...cells].sort((a, b) => compareOrders(orderOf(a[1]), orderOf(b[1]))));

  function open(end: number): Map<KeyId, Cell> {
    if (!table.parts.has(end)) ends.add(end, null);
    return table.part(end);
  }

  return {
    table,
    onRecord(item) {
      const id = outlet.keyOf(item.value);
      const lastEnd = Math.floor(item.time / everyMs) * everyMs + sizeMs;
      if (lastEnd <= outlet.clock) return outlet.late(item);
      const inputs = fields.inputsOf(item.value);
      if (lastEnd !== recent.lastEnd) recent = { lastEnd, windows: [] };
      const { windows } = recent;
      for (let end = lastEnd, at = 0; end > item.time && end > outlet.clock; end -= everyMs, at++) {
        if (at === windows.length) windows.push(open(end));
        const cells = windows[at];
        const held = cells.get(id);
        const cell = held ?? fields.start(outlet.stamp());
        table.touch(id, end);
        fields.add(cell, inputs);
        if (!held) cells.set(id, cell);
      }
    },
    advance() {
      recent.lastEnd = Number.NaN;
      while (ends.next <= outlet.clock) {
        const end = ends.next;
        ends.take();
        const cells = restored.delete(end) ? inOrder(table.part(end)) : table.part(end);
        cells.forEach((cell, id) => {
          outlet.firing(end, orderOf(cell));
          fields.emit(id, cell, end - 1, end - sizeMs, end);
        });
        table.drop(end);
      }
    },
    migrate: (cell: Cell, moves) => fields.migrate(cell, moves),
    reindex() {
      ends = new Agenda();
      for (const end of table.parts.keys()) {
        ends.add(end, null);
        restored.add(end);
      }
    },
  };
}
