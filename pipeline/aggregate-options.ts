import type { Aggregators, Results } from './aggregators.js';
import type { Fields, KeyOf } from './fields.js';
import type { Flat, StepOptions } from './options.js';
import type { CountWindow, TimeWindow } from './windows.js';

export interface AggregateOptions<T, F, W, K, Early, AllowLate> extends StepOptions {
  partitionBy?: Fields<K>;
  window: W;
  fields: (a: Aggregators<T>) => F;
  /** Each time the clock reaches a multiple of this, open windows that have changed give a row. Not for sessions. */
  early?: [W] extends [CountWindow] ? undefined : Early;
  /** For this long after a window has closed, a record for it gives a revised row. Not for sessions. */
  allowLate?: [W] extends [CountWindow] ? undefined : AllowLate;
}

type Bounds<W> = W extends TimeWindow ? { windowStart: number; windowEnd: number } : unknown;
type Emitted<Revisions> = [Revisions] extends [undefined] ? unknown : { emitted: 'early' | 'onTime' | 'late' };

export type AggregateRow<T, F, W, K extends string, Revisions> = Flat<
  KeyOf<T, K> & Bounds<W> & Emitted<Revisions> & Results<F>
>;
