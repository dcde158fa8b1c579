import type { Duration } from './duration.js';
import type { Fields, KeyOf } from './fields.js';
import type { Flat, StepOptions } from './options.js';

export interface PatternStage<T> {
  /** The field of the row that holds this stage's records. */
  as: string;
  /** Whether a record fits. A type guard narrows the stage's records. */
  where: (record: T) => unknown;
  /** How many records the stage takes. Default 1. */
  times?: number;
}

export interface MatchOptions<Pattern, K> extends StepOptions {
  partitionBy?: Fields<K>;
  /** The most that the last record may be after the first. */
  within: Duration;
  pattern: Pattern;
  /** Whether a record of the key that does not fit ends a candidate. By default it is passed over. */
  strict?: boolean;
}

type Fitting<T, Where> = [Where] extends [(record: T) => record is infer Narrowed extends T] ? Narrowed : T;

export type MatchRow<T, Stage extends PatternStage<T>, K extends string> = Flat<
  KeyOf<T, K> & { [S in Stage as S['as']]: Fitting<T, S['where']>[] }
>;
