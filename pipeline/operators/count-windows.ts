import { compareOrders, type Order } from '../order.js';
import type { Step } from '../step.js';
import type { Operator, Outlet } from './operator.js';
import { Table } from './table.js';
import { Totals } from './totals.js';

interface Cell {
  order: Order;
  count: number;
  /** The last record's, which the row takes. */
  time: number;
  totals: unknown[];
}

export function countWindows(step: Step<'aggregate'>, size: number, outlet: Outlet): Operator {
  const fields = new Totals(step, outlet);
  const table = new Table<Cell>();
  const cells = table.part();
  return {
    table,
    onRecord({ value, time }) {
      const id = outlet.keyOf(value);
      const inputs = fields.inputsOf(value);
      const cell = cells.get(id) ?? { order: outlet.stamp(), count: 0, time, totals: fields.start() };
      table.touch(id);
      fields.add(cell.totals, inputs);
      cell.time = time;
      if (++cell.count < size) {
        cells.set(id, cell);
      } else {
        cells.delete(id);
        fields.emit(id, cell.totals, time);
      }
    },
    advance() {
      if (outlet.clock !== Infinity) return;
      for (const [id, cell] of [...cells].sort((a, b) => compareOrders(a[1].order, b[1].order))) {
        table.touch(id);
        outlet.firing(Infinity, cell.order);
        fields.emit(id, cell.totals, cell.time);
      }
      cells.clear();
    },
    migrate: (cell: Cell, moves) => ({ ...cell, totals: fields.migrate(cell.totals, moves) }),
  };
}
