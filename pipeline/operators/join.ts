import { hasNullField, type KeyId } from '../keys.js';
import type { Step } from '../step.js';
import { Agenda } from './agenda.js';
import { type Operator, type Outlet, settled } from './operator.js';
import { Table } from './table.js';

type Waiting = [time: number, record: unknown];
/** The left and the right records of a key, each in arrival order. */
type Cell = [Waiting[], Waiting[]];

export function join({ withinMs, combine }: Step<'join'>, outlet: Outlet): Operator {
  const table = new Table<Cell>();
  const cells = table.part();
  // Matching checks the times itself, so sweeping only frees memory, and once per `within` is enough.
  let sweeps = new Agenda<KeyId>();
  const sweepAfter = (time: number, id: KeyId) => sweeps.add(time + withinMs + 1, id);

  return {
    table,
    many: true,
    onRecord(item, slot) {
      const { value, time, origin } = item;
      const id = outlet.keyOf(value, slot);
      if (time < outlet.clock) return outlet.late(item);
      if (hasNullField(id)) return;
      let cell = cells.get(id);
      if (!cell) {
        cell = [[], []];
        cells.set(id, cell);
        sweepAfter(time, id);
      }
      table.touch(id);
      cell[slot].push([time, value]);
      for (const [partnerTime, partner] of cell[1 - slot]) {
        if (Math.abs(time - partnerTime) > withinMs) continue;
        try {
          const pair = settled(slot === 0 ? combine(value, partner) : combine(partner, value));
          outlet.emit(outlet.snapshot(pair), Math.max(time, partnerTime), origin);
        } catch (thrown) {
          outlet.reject(thrown, value, origin);
        }
      }
    },
    advance() {
      const { clock } = outlet;
      while (sweeps.next <= clock) {
        for (const id of sweeps.take()) {
          const kept = (cells.get(id) as Cell).map((side) => side.filter(([time]) => time + withinMs >= clock)) as Cell;
          table.touch(id);
          if (kept[0].length + kept[1].length === 0) cells.delete(id);
          else {
            cells.set(id, kept);
            sweepAfter(clock, id);
          }
        }
      }
    },
    reindex() {
      sweeps = new Agenda();
      for (const [id, [left, right]] of cells) sweepAfter((left[0] ?? right[0])[0], id);
    },
  };
}
