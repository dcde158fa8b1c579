import { PipelineError } from '../base/errors.js';

/** A length of time: `'250ms'`, `'5s'`, `'10m'`, `'1h'`, `'7d'`, or milliseconds as a number. */
export type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd'}` | number;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Whole milliseconds, or undefined when `duration` is not one. */
export function parseDuration(duration: unknown): number | undefined {
  const match = typeof duration === 'string' ? /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(duration) : null;
  const ms = match ? Number((Number(match[1]) * UNIT_MS[match[2]]).toFixed(3)) : duration;
  return typeof ms === 'number' && Number.isSafeInteger(ms) && ms >= 0 ? ms : undefined;
}

/** As `parseDuration`, but throws an error that begins with `what`. */
export function durationMs(duration: unknown, what: string, leastMs = 1): number {
  const ms = parseDuration(duration);
  if (ms === undefined) {
    throw new PipelineError([
      `${what} is ${JSON.stringify(duration)}, which is not a duration. Write whole milliseconds like '250ms', '5s', '10m', '1h' or '7d'.`,
    ]);
  }
  if (ms < leastMs) throw new PipelineError([`${what} must be longer than zero.`]);
  return ms;
}

/** As `durationMs`, for a duration that may be zero or negative, like `'-5m'`. */
export function signedDurationMs(duration: unknown, what: string): number {
  const length =
    typeof duration === 'number' ? Math.abs(duration) : typeof duration === 'string' && duration.replace(/^-/, '');
  const ms = parseDuration(length) ?? durationMs(duration, what);
  return String(duration).startsWith('-') ? 0 - ms : ms;
}
