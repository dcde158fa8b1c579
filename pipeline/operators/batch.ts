import type { Step } from '../step.js';
import type { Operator, Outlet } from './operator.js';
import { Table } from './table.js';

interface Cell {
  records: unknown[];
  /** The last record's, which the batch takes. */
  time: number;
  due: number;
}

export function batch({ size = Infinity, timeMs = Infinity }: Step<'batch'>, outlet: Outlet): Operator {
  const table = new Table<Cell>();
  const cells = table.part();

  function flush({ records, time }: Cell): void {
    cells.delete(null);
    table.touch(null);
    outlet.emit(records, time, null);
  }

  return {
    table,
    onRecord({ value, time }) {
      const cell = cells.get(null) ?? { records: [], time, due: Math.max(outlet.clock, time) + timeMs };
      cells.set(null, cell);
      table.touch(null);
      cell.time = time;
      if (cell.records.push(value) >= size) flush(cell);
    },
    advance() {
      const cell = cells.get(null);
      if (!cell || cell.due > outlet.clock) return;
      outlet.firing(cell.due, []);
      flush(cell);
    },
  };
}
