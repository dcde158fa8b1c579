import type { Origin } from '../base/origin.js';
import type { Erasure } from './erasure.js';

/** A dead letter's record, on its way back to the step that could not take it. */
export interface Reentry {
  step: string;
  slot: number;
  time: number;
  origin: Origin;
  /** From `encodeValue`. */
  value: string;
}

/**
 * What an operator has asked for, as part of the sequenced input. No source's data is ever decoded into one of these.
 * A request has an epoch to itself: either erasures, or `replay` and then the records that are replayed.
 */
export type RequestSignal =
  { kind: 'erase'; erasures: Erasure[] } | { kind: 'replay' } | ({ kind: 'reenter' } & Reentry);

export const isRequestSignal = (signal: { kind: string }): signal is RequestSignal =>
  signal.kind === 'erase' || signal.kind === 'replay' || signal.kind === 'reenter';

/** A request is for no source in particular, so its chunk names the first. */
export const requestChunk = (signal: RequestSignal) => ({ kind: 'signal', source: 0, signal }) as const;

export const erasureChunk = (...erasures: Erasure[]) => requestChunk({ kind: 'erase', erasures });

/** What an epoch asks of the lanes. Like marks, it is relayed to every lane that takes part. */
export interface Requests {
  /** They take effect before anything else in the epoch. */
  erasures?: Erasure[];
  /** Set in an epoch of replayed records. It leaves out those that enter at a source, which are read as any are. */
  reentries?: (Reentry & { index: number })[];
}
