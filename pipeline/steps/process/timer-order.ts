import { joined, type Order } from '../../../base/order.js';

/*
 * Timers that are due together fire in the order in which they were set. Lanes must agree on that order without
 * talking to each other, so each timer gets a list of numbers that sorts as the sequential run would have set it.
 *
 * A timer's `gap` is how far ahead of the clock it was set. Of two timers with one due time, the one with the larger
 * gap was set at an earlier clock, so the list starts with `-gap`. Equal gaps mean that both were set at one clock:
 *
 * - Two that records set are in the order of those records. The list is `[-gap, BY_RECORD, ...the record's stamp]`.
 * - One that a timer set comes before one that a record set, because timers fire as soon as the clock reaches them.
 * - Two that timers set are in the order of those parents, which were due together. So the parent's list follows.
 *
 * A periodic timer would then have a list that grows for ever. So a run of ancestors with one gap is written once, as
 * `[-gap, ending, count]`. To compare two runs of different lengths, ask what ends the shorter one. If that sorts
 * before one more repeat of the gap, the shorter run comes first: the ending is BEFORE and the count is positive.
 * Otherwise the longer run comes first: the ending is AFTER and the count is negative.
 */
const BEFORE = 0;
const AFTER = 1;
const BY_RECORD = 2;
const RUN_LENGTH = 3;
/** Beyond this the oldest runs are forgotten. Ties that reach back so far go to the older record. */
const MAX_RUNS = 16;

export const setByRecord = (gap: number, stamp: Order): Order => joined([-gap, BY_RECORD], stamp);

export function setByTimer(gap: number, parent: Order): Order {
  const [parentsMinusGap, ending, count] = parent;
  if (parentsMinusGap === -gap && ending !== BY_RECORD) return parent.with(2, count + Math.sign(count));
  const order = parentsMinusGap < -gap ? [-gap, BEFORE, 1, ...parent] : [-gap, AFTER, -1, ...parent];
  let runs = 0;
  while (order[runs * RUN_LENGTH + 1] !== BY_RECORD) runs++;
  if (runs > MAX_RUNS) order.splice(MAX_RUNS * RUN_LENGTH, RUN_LENGTH);
  return order;
}
