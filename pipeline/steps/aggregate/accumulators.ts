import type { Order } from '../../../base/order.js';
import type { FieldSpec } from '../../aggregators.js';
import type { Accumulator } from './accumulator.js';
import { approxDistinct } from './approx-distinct.js';
import { percentile } from './percentile.js';
import { type Numeric, plus, type Sum, totalOf } from './sum.js';
import { top } from './top.js';

/** `stamp` gives that of the record that is being added. */
export function accumulatorOf(spec: FieldSpec, stamp: () => Order): Accumulator {
  if (spec.kind === 'fold') return spec;
  if (spec.kind === 'percentile') return percentile(spec.p);
  return spec.kind === 'top' ? top(spec.n, stamp) : ACCUMULATORS[spec.kind];
}

const addCounts = (one: number, other: number) => one + other;

const extreme = (beats: (a: Numeric, b: Numeric) => boolean): Accumulator<Numeric | null, Numeric | null> => ({
  init: () => null,
  add: (best, input) => (input !== null && (best === null || Number.isNaN(input) || beats(input, best)) ? input : best),
});

const ACCUMULATORS: Record<Exclude<FieldSpec['kind'], 'fold' | 'percentile' | 'top'>, Accumulator> = {
  count: { init: () => 0, add: (count: number) => count + 1, merge: addCounts },
  countWhere: { init: () => 0, add: (count: number, holds: boolean) => (holds ? count + 1 : count), merge: addCounts },
  sum: {
    init: () => 0,
    add: (sum: Sum, input: Numeric | null) => (input === null ? sum : plus(sum, input)),
    result: totalOf,
  },
  min: extreme((a, b) => a < b),
  max: extreme((a, b) => a > b),
  mean: {
    init: () => [0, 0],
    add: (pair: [Sum, number], input: Numeric | null) => (input === null ? pair : [plus(pair[0], input), pair[1] + 1]),
    result: ([sum, count]: [Sum, number]) => (count === 0 ? null : Number(totalOf(sum)) / count),
  },
  first: {
    init: () => undefined,
    add: (first: unknown, input: unknown) => (first === undefined ? input : first),
    result: (first: unknown) => first ?? null,
  },
  last: { init: () => null, add: (_last, input) => input },
  collect: {
    init: () => [],
    add(list: unknown[], input: unknown) {
      list.push(input);
      return list;
    },
  },
  countDistinct: {
    init: () => new Set(),
    add: (seen: Set<unknown>, input: unknown) => seen.add(input),
    result: (seen: Set<unknown>) => seen.size,
  },
  approxDistinct,
};
