import { commonGrain } from '../../clock.js';
import type { FixedWindow } from '../../windows.js';

/**
 * Windows that all keys share, on a scale of whole numbers where they are evenly spaced: each is `size` long, and one
 * starts at each multiple of `every`. A window is stored under its end on that scale.
 */
export interface Grid {
  readonly size: number;
  readonly every: number;
  /** Every window starts and ends at a multiple of this. */
  readonly grainMs: number;
  /** The last place on the scale that a time has reached. An infinite time has an infinite place. */
  placeOf(time: number): number;
  /** When a place is reached. */
  timeOf(place: number): number;
}

/** Its scale is milliseconds since the offset. */
export class FixedGrid implements Grid {
  readonly size: number;
  readonly every: number;
  readonly grainMs: number;
  readonly #offsetMs: number;

  constructor({ sizeMs, everyMs, offsetMs = 0 }: FixedWindow) {
    this.size = sizeMs;
    this.every = everyMs;
    this.grainMs = [sizeMs, everyMs, offsetMs || everyMs].reduce(commonGrain);
    this.#offsetMs = offsetMs;
  }

  /** A fraction is dropped first, because the subtraction could round it up into the next window. */
  placeOf(time: number): number {
    return Math.floor(time) - this.#offsetMs;
  }

  timeOf(place: number): number {
    return place + this.#offsetMs;
  }
}
