import type { Order } from '../order.js';

/*
 * Timers due together fire in the order they were set, and lanes must agree on it without talking. A timer was
 * set at the clock `due - gap`: by a record, which has a stamp, or by a timer, which has an order of its own and
 * went before any record at that clock. So an order is a chain of gaps that ends in a stamp. Runs of one gap are
 * counted, or a periodic timer's order would grow for ever: a run is [-gap, side, count], the end is
 * [-gap, RECORD, ...stamp], and `side` says whether what follows a run sorts before or after one more repeat.
 */
const FALLS = 0;
const RISES = 1;
const RECORD = 2;
const RUN = 3;
/** Beyond this the oldest runs are forgotten; ties that reach back so far go to the older record. */
const MAX_RUNS = 16;

export const setByRecord = (gap: number, stamp: Order): Order => [-gap, RECORD].concat(stamp);

export function setByTimer(gap: number, parent: Order): Order {
  if (parent[0] === -gap && parent[1] !== RECORD) return parent.with(2, parent[2] + Math.sign(parent[2]));
  const order = parent[0] < -gap ? [-gap, FALLS, 1, ...parent] : [-gap, RISES, -1, ...parent];
  let runs = 0;
  while (order[runs * RUN + 1] !== RECORD) runs++;
  if (runs > MAX_RUNS) order.splice(MAX_RUNS * RUN, RUN);
  return order;
}
