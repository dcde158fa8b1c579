import { type KeyId, keyIdOf } from '../keys.js';
import { compareOrders, type Order } from '../order.js';
import type { Step } from '../step.js';
import { Agenda } from './agenda.js';
import type { Operator, Outlet } from './operator.js';
import { Table } from './table.js';
import { Totals } from './totals.js';

interface Cell {
  order: Order;
  totals: unknown[];
}

/** Tumbling and sliding windows. A table's part is a window's end, so that closing drops it whole. */
export function fixedWindows(step: Step<'aggregate'>, sizeMs: number, everyMs: number, outlet: Outlet): Operator {
  const fields = new Totals(step, outlet);
  const table = new Table<Cell>();
  let ends = new Agenda<null>();
  // A Map lists its keys as they were added, which is the order of first records unless it was restored.
  const restored = new Set<number>();

  // Most records fall in the same windows as the one before: these, latest first.
  let recent = { lastEnd: Number.NaN, windows: [] as Map<KeyId, Cell>[] };

  function open(end: number): Map<KeyId, Cell> {
    if (!table.parts.has(end)) ends.add(end, null);
    return table.part(end);
  }

  return {
    table,
    onRecord(item) {
      const id = keyIdOf(item.value, step.partitionBy);
      const lastEnd = Math.floor(item.time / everyMs) * everyMs + sizeMs;
      if (lastEnd <= outlet.clock) return outlet.late(item);
      const inputs = fields.inputsOf(item.value);
      if (lastEnd !== recent.lastEnd) recent = { lastEnd, windows: [] };
      const { windows } = recent;
      for (let end = lastEnd, at = 0; end > item.time && end > outlet.clock; end -= everyMs, at++) {
        if (at === windows.length) windows.push(open(end));
        const cells = windows[at];
        const cell = cells.get(id);
        const totals = cell ? cell.totals : fields.start();
        table.touch(id, end);
        fields.add(totals, inputs);
        if (!cell) cells.set(id, { order: outlet.stamp(), totals });
      }
    },
    advance() {
      while (ends.next <= outlet.clock) {
        const end = ends.next;
        ends.take();
        const cells = table.part(end);
        const inOrder = restored.delete(end) ? [...cells].sort((a, b) => compareOrders(a[1].order, b[1].order)) : cells;
        for (const [id, { order, totals }] of inOrder) {
          outlet.firing(end, order);
          fields.emit(id, totals, end - 1, end - sizeMs, end);
        }
        table.drop(end);
      }
    },
    reindex() {
      ends = new Agenda();
      for (const end of table.parts.keys()) {
        ends.add(end, null);
        restored.add(end);
      }
    },
  };
}
