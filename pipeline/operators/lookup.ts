import { hasNullField, type KeyId } from '../keys.js';
import { byOrder, countBefore, type Order } from '../order.js';
import type { Item } from '../source.js';
import type { Step } from '../step.js';
import { Agenda } from './agenda.js';
import { type Operator, type Outlet, settled } from './operator.js';
import { Table } from './table.js';

interface Held extends Item {
  order: Order;
}
type Version = [time: number, record: unknown];

/** Parts of the table. Both hold a list per key, by time and then by arrival. */
const HELD = 0;
const VERSIONS = 1;

export function lookup({ combine }: Step<'lookup'>, outlet: Outlet): Operator {
  const table = new Table<unknown>();
  const held = table.part(HELD) as Map<KeyId, Held[]>;
  const versions = table.part(VERSIONS) as Map<KeyId, Version[]>;
  let agenda = new Agenda<{ id: KeyId; order: Order }>();
  const upTo = (list: Version[], time: number) => countBefore(list, (version) => version[0] <= time);

  function hold(id: KeyId, { value, time, origin }: Item): void {
    const list = held.get(id) ?? [];
    const order = outlet.stamp();
    const at = countBefore(list, (other) => other.time <= time);
    list.splice(at, 0, { value, time, origin, order });
    held.set(id, list);
    table.touch(id, HELD);
    agenda.add(time, { id, order });
  }

  function remember(id: KeyId, { value, time }: Item): void {
    const list = versions.get(id) ?? [];
    list.splice(upTo(list, time), 0, [time, value]);
    // No record before the clock is held or will be, so only the last version up to it can still match.
    list.splice(0, upTo(list, outlet.clock) - 1);
    versions.set(id, list);
    table.touch(id, VERSIONS);
  }

  function release(id: KeyId): void {
    const waiting = held.get(id) as Held[];
    const { value, time, origin, order } = waiting.shift() as Held;
    if (waiting.length === 0) held.delete(id);
    table.touch(id, HELD);
    const list = versions.get(id) ?? [];
    const known = upTo(list, time);
    outlet.firing(time, order);
    try {
      outlet.emit(outlet.snapshot(settled(combine(value, known > 0 ? list[known - 1][1] : undefined))), time, origin);
    } catch (thrown) {
      outlet.reject(thrown, value, origin);
    }
  }

  return {
    table,
    onRecord(item, slot) {
      const id = outlet.keyOf(item.value, slot);
      if (slot === 1) {
        if (!hasNullField(id)) remember(id, item);
      } else if (item.time < outlet.clock) outlet.late(item);
      else hold(id, item);
    },
    advance() {
      while (agenda.next < outlet.clock) for (const { id } of agenda.take().sort(byOrder)) release(id);
    },
    reindex() {
      agenda = new Agenda();
      for (const [id, list] of held) for (const { time, order } of list) agenda.add(time, { id, order });
    },
  };
}
