import { compareOrders, countBefore, type Order } from '../../../base/order.js';
import type { Accumulator } from './accumulator.js';
import type { Numeric } from './sum.js';

export type Candidate = [value: Numeric, record: unknown];

/** The stamp settles ties when two sessions are merged. */
type Ranked = [...Candidate, arrival: Order];

/** A number and a bigint can be compared, but not subtracted. */
const byRank = (a: Ranked, b: Ranked) => (a[0] > b[0] ? -1 : a[0] < b[0] ? 1 : compareOrders(a[2], b[2]));

/** Its total is at most `n` records, best first. `stamp` gives that of the record that is being added. */
export const top = (n: number, stamp: () => Order): Accumulator<Ranked[], Candidate | null> => ({
  init: () => [],
  add(best, candidate) {
    if (candidate === null) return best;
    const [value, record] = candidate;
    if (best.length === n && value <= best[n - 1][0]) return best;
    const place = countBefore(best, (other) => other[0] >= value);
    best.splice(place, 0, [value, record, stamp()]);
    if (best.length > n) best.pop();
    return best;
  },
  merge: (one, other) => one.concat(other).sort(byRank).slice(0, n),
  result: (best) => best.map(([, record]) => record),
});
