import { keyIdOf } from '../keys.js';
import type { Step } from '../step.js';
import { KeyStates } from './key-states.js';
import type { Operator, Outlet } from './operator.js';

export function distinct({ partitionBy, ttlMs }: Step<'distinct'>, outlet: Outlet): Operator {
  const seen = new KeyStates(ttlMs);
  return {
    table: seen.table,
    onRecord({ value, time, origin }) {
      const id = keyIdOf(value, partitionBy);
      if (seen.get(id, outlet.clock)) return;
      seen.use(id, seen.create(id, 1), Math.max(outlet.clock, time));
      outlet.emit(value, time, origin);
    },
    advance: () => seen.sweep(outlet.clock),
    reindex: () => seen.reindex(),
  };
}
