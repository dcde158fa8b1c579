import type { Duration } from './duration.js';
import type { Field, Fields } from './fields.js';
import type { StepOptions } from './options.js';

/** The key fields of two streams: names that they share, or each side's own. */
export type On<L, R> = Fields<Field<L> & Field<R>> | { left: Fields<Field<L>>; right: Fields<Field<R>> };

/** Which sides' records also give a result when they have no partner. */
export type JoinType = 'inner' | 'left' | 'right' | 'full';

type UndefinedIf<Type, Types> = Type extends Types ? undefined : never;

type Range =
  | {
      /** The most that the two times may differ by. */
      within: Duration;
      between?: undefined;
    }
  | {
      /** The least and the most that the right's time less the left's may be. Either may be negative: `'-5m'`. */
      between: readonly [from: Duration, to: Duration];
      within?: undefined;
    };

export type JoinOptions<L, R, Out, Type> = StepOptions &
  Range & {
    on: NoInfer<On<L, R>>;
    /** Default `'inner'`. */
    type?: Type;
    combine: (
      left: L | UndefinedIf<NoInfer<Type>, 'right' | 'full'>,
      right: R | UndefinedIf<NoInfer<Type>, 'left' | 'full'>,
    ) => Out;
  };

export interface LookupOptions<T, R, Out> extends StepOptions {
  on: NoInfer<On<T, R>>;
  /** A record of the other stream matches for this long from its own time, and is then forgotten. */
  ttl?: Duration;
  combine: (record: T, match: R | undefined) => Out;
}
