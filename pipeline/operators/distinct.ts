import type { Step } from '../step.js';
import { KeyStates } from './key-states.js';
import type { Operator, Outlet } from './operator.js';

export function distinct({ ttlMs }: Step<'distinct'>, outlet: Outlet): Operator {
  const seen = new KeyStates(ttlMs);
  return {
    table: seen.table,
    onRecord({ value, time, origin }) {
      const id = outlet.keyOf(value);
      const now = Math.max(outlet.clock, time);
      if (seen.get(id, now)) return;
      seen.use(id, seen.create(id, 1), now);
      outlet.emit(value, time, origin);
    },
    advance: () => seen.sweep(outlet.clock),
    reindex: () => seen.reindex(),
  };
}
