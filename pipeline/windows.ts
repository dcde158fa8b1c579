import { PipelineError } from '../base/errors.js';
import { isRecord } from '../base/keys.js';
import { type Duration, durationMs, signedDurationMs } from './duration.js';
import { type ZoneRules, zoneRules } from './zones.js';

/** A tumbling window is one that slides by its own size. */
export interface FixedWindow {
  readonly kind: 'fixed';
  readonly sizeMs: number;
  readonly everyMs: number;
  /** Above zero and below `everyMs`, or left out. */
  readonly offsetMs?: number;
}

const CALENDAR_UNITS = ['day', 'week', 'month'] as const;
export type CalendarUnit = (typeof CALENDAR_UNITS)[number];

export interface CalendarWindow {
  readonly kind: 'calendar';
  readonly unit: CalendarUnit;
  readonly zone: string;
  readonly rules: ZoneRules;
}

/** Windows that close by the clock. */
export type TimeWindow = FixedWindow | CalendarWindow | { readonly kind: 'session'; readonly gapMs: number };

export interface CountWindow {
  readonly kind: 'count';
  readonly size: number;
}

export type Window = TimeWindow | CountWindow;

interface Alignment {
  /** Windows start this much later than they would. It may be negative. */
  offset?: Duration;
}

/** Back-to-back windows, aligned to the Unix epoch. */
export function tumbling(size: Duration, alignment?: Alignment): TimeWindow;
/** As it is called by `sizes.map(tumbling)`. */
export function tumbling(size: Duration, index: number, sizes: readonly Duration[]): TimeWindow;
export function tumbling(size: Duration, second?: Alignment | number, sizes?: readonly Duration[]): TimeWindow {
  const alignment = sizes ? undefined : (second as Alignment | undefined);
  const sizeMs = durationMs(size, 'The size of a tumbling window');
  return { kind: 'fixed', sizeMs, everyMs: sizeMs, ...offsetOf('tumbling', sizeMs, alignment) };
}

/** Windows of `size` that start at each multiple of `every`. */
export function sliding(size: Duration, every: Duration, alignment?: Alignment): TimeWindow {
  const sizeMs = durationMs(size, 'The size of a sliding window');
  const everyMs = durationMs(every, 'The slide of a sliding window');
  if (everyMs > sizeMs) {
    throw new PipelineError([
      `sliding(${size}, ${every}) leaves gaps that belong to no window. The size comes first, then the slide.`,
    ]);
  }
  return { kind: 'fixed', sizeMs, everyMs, ...offsetOf('sliding', everyMs, alignment) };
}

/** Offsets that give the same windows get the same form, and so the same plan. */
function offsetOf(kind: string, everyMs: number, alignment: Alignment = {}): Pick<FixedWindow, 'offsetMs'> {
  if (!isRecord(alignment) || Object.keys(alignment).some((key) => key !== 'offset')) {
    throw new PipelineError([`The only option of a ${kind} window is offset, written like { offset: '15m' }.`]);
  }
  const restMs = signedDurationMs(alignment.offset ?? 0, `The offset of a ${kind} window`) % everyMs;
  return restMs === 0 ? {} : { offsetMs: restMs < 0 ? restMs + everyMs : restMs };
}

/** Local days, weeks from Monday, or months, in an IANA time zone such as `'Europe/Berlin'`. */
export function calendar(unit: CalendarUnit, zone: string): TimeWindow {
  if (!CALENDAR_UNITS.includes(unit)) {
    throw new PipelineError([
      `The unit of a calendar window is 'day', 'week' or 'month', not ${JSON.stringify(unit)}.`,
    ]);
  }
  if (typeof zone !== 'string') {
    throw new PipelineError([`A calendar window needs a time zone, like calendar('${unit}', 'Europe/Berlin').`]);
  }
  return { kind: 'calendar', unit, zone, rules: zoneRules(zone) };
}

/** A window per burst of records, closed by `gap` of silence. */
export function session(gap: Duration): TimeWindow {
  return { kind: 'session', gapMs: durationMs(gap, 'The gap of a session window') };
}

/** A window per `size` records of a key. */
export function countWindow(size: number): CountWindow {
  if (!Number.isSafeInteger(size) || size < 1) {
    throw new PipelineError([`countWindow(${size}) needs a whole number of records, 1 or more.`]);
  }
  return { kind: 'count', size };
}
