import type { Aggregator, Aggregators } from 'shardline';

/** The records with the highest value, ties in arrival order. */
export function highest<T>(a: Aggregators<T>, value: (record: T) => number): Aggregator<T[]> {
  return a.fold({
    init: (): T[] => [],
    add: (leaders, record) => {
      const lead = leaders.length === 0 ? 1 : value(record) - value(leaders[0]);
      if (lead < 0) return leaders;
      return lead > 0 ? [record] : [...leaders, record];
    },
  });
}
