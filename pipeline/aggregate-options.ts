import type { Aggregators, Results } from './aggregators.js';
import type { Fields, Flat, KeyOf, StepOptions } from './options.js';
import type { TimeWindow } from './windows.js';

export interface AggregateOptions<T, F, W, K, Early, AllowLate> extends StepOptions {
  partitionBy?: Fields<K>;
  window: W;
  fields: (a: Aggregators<T>) => F;
  early?: Early;
  allowLate?: AllowLate;
}

type Bounds<W> = W extends TimeWindow ? { windowStart: number; windowEnd: number } : unknown;
type Emitted<Revisions> = [Revisions] extends [undefined] ? unknown : { emitted: 'early' | 'onTime' | 'late' };

export type AggregateRow<T, F, W, K extends string, Revisions> = Flat<
  KeyOf<T, K> & Bounds<W> & Emitted<Revisions> & Results<F>
>;
