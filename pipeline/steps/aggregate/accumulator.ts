/** One kind of aggregate. A built-in `add` cannot throw, because what it could not take has been refused before. */
export interface Accumulator<Total = never, Input = never> {
  init(): unknown;
  add(total: Total, input: Input): unknown;
  /** The total of two sessions' records, for a kind that can tell it from their totals. It may use up both. */
  merge?(one: Total, other: Total): unknown;
  /** A built-in one leaves the total as it is. */
  result?(total: Total): unknown;
}
