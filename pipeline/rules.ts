export type OnError = 'dead_letter' | 'skip' | 'fail';

/** The settings that decide what a run gives, as opposed to how fast. Plain JSON. */
export interface Rules {
  /** By step name; `dead_letter` for a step that is not listed. */
  onError: Record<string, OnError>;
  /** How far an event time may be ahead of its arrival on a live stream. */
  maxClockSkewMs: number;
  delivery: 'at_least_once' | 'at_most_once';
}

export const DEFAULT_RULES: Rules = { onError: {}, maxClockSkewMs: 3_600_000, delivery: 'at_least_once' };
