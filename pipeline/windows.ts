import { PipelineError } from '../base/errors.js';
import { type Duration, durationMs } from './duration.js';

/** Windows that close by the clock. A tumbling window is one that slides by its own size. */
export type TimeWindow =
  | { readonly kind: 'fixed'; readonly sizeMs: number; readonly everyMs: number }
  | { readonly kind: 'session'; readonly gapMs: number };

export interface CountWindow {
  readonly kind: 'count';
  readonly size: number;
}

export type Window = TimeWindow | CountWindow;

/** Back-to-back windows, aligned to the Unix epoch. */
export function tumbling(size: Duration): TimeWindow {
  const sizeMs = durationMs(size, 'The size of a tumbling window');
  return { kind: 'fixed', sizeMs, everyMs: sizeMs };
}

/** Windows of `size` that start at each multiple of `every`. */
export function sliding(size: Duration, every: Duration): TimeWindow {
  const sizeMs = durationMs(size, 'The size of a sliding window');
  const everyMs = durationMs(every, 'The slide of a sliding window');
  if (everyMs > sizeMs) {
    throw new PipelineError([
      `sliding(${size}, ${every}) leaves gaps that belong to no window. The size comes first, then the slide.`,
    ]);
  }
  return { kind: 'fixed', sizeMs, everyMs };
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
