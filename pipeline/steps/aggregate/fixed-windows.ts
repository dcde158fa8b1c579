import { compareOrders, type Order } from '../../../base/order.js';
import type { Cells } from '../../../state/cells.js';
import type { KeyedStore } from '../../../state/store.js';
import type { Operator, Outlet } from '../kind.js';
import type { Totals } from './totals.js';

/** A window's totals for one key, then the stamp of its first record. In one array, a record costs one cache miss. */
type Cell = unknown[];

/** Tumbling and sliding windows. */
export function fixedWindows(
  { sizeMs, everyMs }: { sizeMs: number; everyMs: number },
  fields: Totals,
  outlet: Outlet,
  store: KeyedStore,
): Operator {
  const windows = store.windows<Cell>('windows', (cell, moves) => fields.migrate(cell, moves));
  const orderOf = (cell: Cell) => cell.slice(fields.count) as Order;

  // Most records fall in the same windows as the one before: these, latest first. They are forgotten as the
  // clock moves, so that V8 has seen a window opened before it compiles `onRecord`.
  let recent = { lastEnd: Number.NaN, covering: [] as Cells<Cell>[] };
  const found: (Cell | undefined)[] = [];

  return {
    onRecord(item) {
      const key = outlet.keyOf(item.value);
      const lastEnd = Math.floor(item.time / everyMs) * everyMs + sizeMs;
      if (lastEnd <= outlet.clock) return outlet.late(item);
      const inputs = fields.inputsOf(item.value);
      if (lastEnd !== recent.lastEnd) recent = { lastEnd, covering: [] };
      const { covering } = recent;
      for (let end = lastEnd, at = 0; end > item.time && end > outlet.clock; end -= everyMs, at++) {
        if (at === covering.length) covering.push(windows.open(end).cells);
        const held = covering[at].getForUpdate(key);
        const cell = held ?? fields.start(outlet.stamp());
        fields.add(cell, inputs);
        if (!held) covering[at].put(key, cell);
      }
    },
    onCombined({ value, time }, count, partials) {
      const key = outlet.keyOf(value);
      const lastEnd = Math.floor(time / everyMs) * everyMs + sizeMs;
      if (lastEnd <= outlet.clock) return false;
      if (lastEnd !== recent.lastEnd) recent = { lastEnd, covering: [] };
      const { covering } = recent;
      let open = 0;
      for (let end = lastEnd; end > time && end > outlet.clock; end -= everyMs, open++) {
        if (open === covering.length) covering.push(windows.open(end).cells);
        const cell = covering[open].getForUpdate(key);
        if (cell && !fields.canAddCombined(cell)) return false;
        found[open] = cell;
      }
      for (let at = 0; at < open; at++) {
        const cell = found[at] ?? fields.start(outlet.stamp());
        fields.addCombined(cell, count, partials);
        if (!found[at]) covering[at].put(key, cell);
      }
      return true;
    },
    advance() {
      recent.lastEnd = Number.NaN;
      for (let window = windows.takeDue(outlet.clock); window; window = windows.takeDue(outlet.clock)) {
        const { due: end, cells, wasRestored } = window;
        const inOrder = wasRestored
          ? new Map([...cells.all].sort(([, a], [, b]) => compareOrders(orderOf(a), orderOf(b))))
          : cells.all;
        inOrder.forEach((cell, key) => {
          outlet.firing(end, orderOf(cell));
          fields.emit(key, cell, end - 1, end - sizeMs, end);
        });
      }
    },
  };
}
