import { describeType } from '../keys.js';
import type { Step } from '../step.js';
import { checkForwards } from './forwards.js';
import { KeyStates } from './key-states.js';
import { type Operator, type Outlet, settled } from './operator.js';

export function scan({ init, step, forwards, ttlMs }: Step<'scan'>, outlet: Outlet): Operator {
  const states = new KeyStates(ttlMs);
  return {
    table: states.table,
    onRecord({ value, time, origin }) {
      const id = outlet.keyOf(value);
      const now = Math.max(outlet.clock, time);
      const cell = states.get(id, now) ?? states.create(id, settled(init()));
      states.use(id, cell, now);
      const pair = settled(step(cell.state, value));
      if (!Array.isArray(pair)) throw new TypeError(`step returned ${describeType(pair)} instead of [state, output]`);
      cell.state = pair[0];
      checkForwards(forwards, value, pair[1]);
      outlet.emit(outlet.snapshot(pair[1]), time, origin);
    },
    advance: () => states.sweep(outlet.clock),
    reindex: () => states.reindex(),
  };
}
