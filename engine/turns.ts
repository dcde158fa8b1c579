import type { Parcel } from './parcel.js';

// The lanes of a wide merge take turns to write. Each is told how many lines the others write, so that they all agree
// on the lines' numbers.

/**
 * A turn's lines make one S3 object. Longer turns need fewer requests, but more epochs in flight to keep all lanes
 * busy. Frames in flight were routed by this number, so it must never change.
 */
const EPOCHS_PER_TURN = 4;

/** Turns are numbered from 0, and turn `n` belongs to lane `n % lanes`. */
export const turnOf = (epoch: number): number => Math.floor(epoch / EPOCHS_PER_TURN);

/** The lane's first turn that is not over before this epoch. */
export function nextTurn(lane: number, lanes: number, epoch: number): number {
  const turn = turnOf(epoch);
  return turn + ((lane - (turn % lanes) + lanes) % lanes);
}

/**
 * Gives the parcel to the lane whose turn it is, and only its tally to the others. A failure goes to all, so that all
 * stop.
 */
export function inTurn(parcel: Parcel, lanes: number, epoch: number): Parcel[] {
  const { outputs, letters, failure } = parcel;
  const sinks = outputs.map(([sink, lines]): [string, number] => [sink, lines.ends.length]);
  const tally = sinks.length > 0 || letters ? { sinks, letters: letters?.ends.length ?? 0 } : undefined;
  const passing: Parcel = { rows: [], outputs: [], tally, failure };
  return Array.from({ length: lanes }, (_, lane) => (lane === turnOf(epoch) % lanes ? parcel : passing));
}
