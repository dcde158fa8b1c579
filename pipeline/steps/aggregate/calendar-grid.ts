import { countBefore } from '../../../base/order.js';
import { commonGrain } from '../../clock.js';
import type { CalendarUnit, CalendarWindow } from '../../windows.js';
import type { ZoneRules } from '../../zones.js';
import type { Grid } from './grid.js';

const DAY_MS = 86_400_000;
/** Dates and weekdays repeat after 400 years. */
const CYCLE = { months: 4800, ms: 146_097 * DAY_MS };
/** The rules list changes up to this year. Later years follow the same year of an earlier cycle. */
const LISTED_UNTIL_MS = Date.UTC(2499, 0);
const CACHED_STARTS = 64;

/** `midnightOf` gives the start of a numbered day, week or month as a local clock shows it. 0 is the first in 1970. */
const UNITS: Record<CalendarUnit, { meanMs: number; midnightOf(place: number): number }> = {
  day: { meanMs: DAY_MS, midnightOf: (day) => day * DAY_MS },
  // 5 January 1970 was a Monday.
  week: { meanMs: 7 * DAY_MS, midnightOf: (week) => (7 * week + 4) * DAY_MS },
  month: {
    meanMs: CYCLE.ms / CYCLE.months,
    midnightOf(month) {
      // Whole cycles are added apart, because a month at the edge of time ends beyond what a Date can hold.
      const cycles = Math.floor(month / CYCLE.months);
      return Date.UTC(1970, month - cycles * CYCLE.months) + cycles * CYCLE.ms;
    },
  },
};

/**
 * Its scale numbers the local days, weeks or months. State thus says which day a window is and not when it ends, so it
 * keeps its meaning when the zone's rules change.
 */
export class CalendarGrid implements Grid {
  readonly size = 1;
  readonly every = 1;
  readonly grainMs: number;
  readonly #unit: (typeof UNITS)[CalendarUnit];
  readonly #rules: ZoneRules;
  /** For each change of offset, the latest that local clocks have shown before it. */
  readonly #shownMs: number[] = [];
  readonly #cachedPlaces = new Float64Array(CACHED_STARTS).fill(Number.NaN);
  readonly #cachedTimes = new Float64Array(CACHED_STARTS);

  constructor({ unit, rules }: CalendarWindow) {
    const { changesMs, offsetsMs } = rules;
    this.#unit = UNITS[unit];
    this.#rules = rules;
    for (const [at, change] of changesMs.entries()) {
      this.#shownMs.push(Math.max(change + offsetsMs[at], this.#shownMs[at - 1] ?? -Infinity));
    }
    this.grainMs = [...changesMs, ...offsetsMs].reduce(
      (grain, ms) => commonGrain(grain, Math.abs(ms) || grain),
      DAY_MS,
    );
  }

  placeOf(time: number): number {
    if (!Number.isFinite(time)) return time;
    // Neither the zone's offset nor the uneven months can put this out by more than one.
    const near = Math.floor(time / this.#unit.meanMs);
    return time < this.timeOf(near) ? near - 1 : time < this.timeOf(near + 1) ? near : near + 1;
  }

  timeOf(place: number): number {
    const slot = place & (CACHED_STARTS - 1);
    if (this.#cachedPlaces[slot] !== place) {
      this.#cachedPlaces[slot] = place;
      this.#cachedTimes[slot] = this.#whenShown(this.#unit.midnightOf(place));
    }
    return this.#cachedTimes[slot];
  }

  /** When local clocks first show this time, or jump past it. */
  #whenShown(localMs: number): number {
    const { changesMs, offsetsMs } = this.#rules;
    const beyondMs = Math.max(0, Math.ceil((localMs - LISTED_UNTIL_MS) / CYCLE.ms)) * CYCLE.ms;
    const listedMs = localMs - beyondMs;
    const period = countBefore(this.#shownMs, (shown) => shown <= listedMs);
    return Math.max(listedMs - offsetsMs[period], changesMs[period - 1] ?? -Infinity) + beyondMs;
  }
}
