import type { Origin } from '../base/origin.js';

/** The record with the highest time that a shard has shown. `origin` is null if no record of it set the clock. */
export interface Leader {
  time: number;
  origin: Origin;
}

/** The furthest that any record was behind a leader, and that leader. A `lateness` of `behindMs` covers it. */
export interface Disorder {
  behindMs: number;
  time: number;
}

/**
 * Of two that are equally bad, the one with the earlier leader wins, so that the answer does not depend on where epochs
 * end.
 */
export function worseOf<T extends Disorder>(a: T | null | undefined, b: T): T {
  return a && (a.behindMs > b.behindMs || (a.behindMs === b.behindMs && a.time <= b.time)) ? a : b;
}

/**
 * A summary of the times of consecutive records of one shard, as plain JSON. No later lane sees every record, and no
 * split lane sees every epoch. So the split summarizes each epoch in spans, and the lanes' clocks combine them.
 */
export interface Span {
  shard: string;
  leader: Leader;
  lowest: number;
  worst: (Disorder & Leader) | null;
}

export const spanOf = (shard: string, time: number, origin: Origin): Span => ({
  shard,
  leader: { time, origin },
  lowest: time,
  worst: null,
});

export function extendSpan(span: Span, time: number, origin: Origin): void {
  const { leader } = span;
  if (time > leader.time) {
    leader.time = time;
    leader.origin = origin;
    return;
  }
  if (time < span.lowest) span.lowest = time;
  if (leader.time - time > (span.worst?.behindMs ?? 0)) span.worst = { ...leader, behindMs: leader.time - time };
}
