import type { FieldSpec } from '../../aggregators.js';
import { type Numeric, plus, type Sum, totalOf } from './sum.js';

/** One kind of aggregate. A built-in `add` cannot throw, because what it could not take has been refused before. */
export interface Accumulator<Total = never, Input = never> {
  init(): unknown;
  add(total: Total, input: Input): unknown;
  result?(total: Total): unknown;
}

const extreme = (beats: (a: Numeric, b: Numeric) => boolean): Accumulator<Numeric | null, Numeric | null> => ({
  init: () => null,
  add: (best, input) => (input !== null && (best === null || Number.isNaN(input) || beats(input, best)) ? input : best),
});

export const ACCUMULATORS: Record<Exclude<FieldSpec['kind'], 'fold'>, Accumulator> = {
  count: { init: () => 0, add: (count: number) => count + 1 },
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
};
