import { describeType } from '../base/keys.js';
import { Rejection } from '../base/rejection.js';

export type TimeUnit = 's' | 'ms' | 'us' | 'ns';
export type TimePrecision = 'ms' | 'us';

const MAX_DATE_MS = 8.64e15;
const MONTHS = 'january february march april may june july august september october november december'.split(' ');

const OFFSET = String.raw`(?<sign>[+-])(?<zoneHour>\d\d):?(?<zoneMinute>\d\d)?`;
/** After an offset, Go, Java and JavaScript add the zone's name, which says nothing more. */
const ZONE = String.raw` ?(?:Z|UTC|GMT)?(?:${OFFSET}(?: [a-z]{3,5}| \([^)]*\))?)?(?:(?<=Z|[+-]\d\d:\d\d)\[[^\]]*\])?`;
const SECOND = String.raw`(?<second>\d\d)(?:[.,](?<fraction>\d+))?`;
const CLOCK = String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d)(?::${SECOND})?)?(?: ?(?<half>[ap])m)?${ZONE}`;
const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?';
const SPELLINGS = [
  // ISO 8601 and SQL, also with slashes or dots.
  String.raw`(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)(?:[T ]${CLOCK})?`,
  // ISO 8601's basic form.
  String.raw`(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)T(?<hour>\d\d)(?<minute>\d\d)(?:${SECOND})?${ZONE}`,
  // Mail and HTTP headers, and web servers' logs.
  String.raw`${WEEKDAY}(?<day>\d\d?)[ /-](?<month>[a-z]{3,9})[ /-](?<year>\d{4})(?:[ :]${CLOCK})?`,
  // JavaScript's Date, and American prose.
  String.raw`${WEEKDAY}(?<month>[a-z]{3,9}) (?<day>\d\d?),? (?<year>\d{4})(?:,? ${CLOCK})?`,
].map((pattern) => new RegExp(`^${pattern}$`, 'i'));
/** What `Date.parse` must read alike in every engine. It would move 30 February into March, so that is left out. */
const COMMONEST =
  /^\d{4}-(?:\d\d-(?:[01]\d|2[0-8])|(?!02)\d\d-(?:29|30)|(?:0[13578]|1[02])-31)T(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{3})?(?:Z|[+-]\d\d:\d\d)$/;
const DATE_IN_DIGITS = /^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{6})?$/;

/** Epoch milliseconds. Throws a `Rejection` for anything that is not clearly one time. */
export function eventTimeMs(value: unknown, unit: TimeUnit, precision: TimePrecision = 'ms'): number {
  if (typeof value === 'number' || typeof value === 'bigint') return fromNumber(value, unit, precision);
  if (typeof value === 'string') return fromText(value.trim(), unit, precision);
  if (!(value instanceof Date)) {
    throw new Rejection('time', `the event time is ${value === undefined ? 'missing' : describeType(value)}`);
  }
  if (Number.isNaN(value.getTime())) throw new Rejection('time', 'the event time is an invalid Date');
  return value.getTime();
}

function fromNumber(given: number | bigint, unit: TimeUnit, precision: TimePrecision): number {
  const ms =
    unit === 'ms' ? Number(given) : unit === 's' ? fromSeconds(Number(given)) : fromFiner(given, unit, precision);
  if (Math.abs(ms) <= MAX_DATE_MS) return ms + 0;
  throw new Rejection('time', `the event time ${given} is out of range; set timeUnit to 's', 'ms', 'us' or 'ns'`);
}

/** Rounded to microseconds, or 1.001 s would be 1000.9999999999999 ms. */
const fromSeconds = (seconds: number) =>
  Number.isInteger(seconds) ? seconds * 1000 : Math.round(seconds * 1e6) / 1000;

/** Cut down to the precision. Nanoseconds are beyond 2^53, where only a bigint can be divided exactly. */
function fromFiner(given: number | bigint, unit: 'us' | 'ns', precision: TimePrecision): number {
  if (!Number.isFinite(Number(given))) return Number.NaN;
  const whole = typeof given === 'bigint' ? given : BigInt(Math.floor(given));
  const divisor = (unit === 'ns' ? 1000n : 1n) * (precision === 'ms' ? 1000n : 1n);
  const floored = Number(whole / divisor - (whole % divisor < 0n ? 1n : 0n));
  return precision === 'ms' ? floored : floored / 1000;
}

function fromText(text: string, unit: TimeUnit, precision: TimePrecision): number {
  const iso = COMMONEST.test(text) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(iso)) return iso;
  for (const spelling of SPELLINGS) {
    const parts = spelling.exec(text)?.groups;
    if (parts) return fromParts(parts, precision) ?? refuse(text, 'is not a date on the calendar');
  }
  if (DATE_IN_DIGITS.test(text))
    refuse(text, 'could be a date or an epoch number; convert it in an eventTime function');
  if (/^-?\d{16,30}$/.test(text)) return fromNumber(BigInt(text), unit, precision);
  if (/^-?\d+(\.\d+)?(e\+?\d+)?$/i.test(text)) return fromNumber(Number(text), unit, precision);
  if (/^\d\d?[-/.]\d\d?[-/.]\d\d/.test(text)) {
    refuse(text, 'could be day-first or month-first, which is never guessed; convert it in an eventTime function');
  }
  return refuse(text, 'is not an epoch number, ISO 8601 or YYYY-MM-DD HH:MM:SS; convert it in an eventTime function');
}

function refuse(text: string, why: string): never {
  throw new Rejection('time', `the event time ${JSON.stringify(text.slice(0, 80))} ${why}`);
}

function fromParts(parts: Record<string, string | undefined>, precision: TimePrecision): number | undefined {
  const number = (name: string) => Number(parts[name] ?? 0);
  const month = Number.isNaN(number('month'))
    ? MONTHS.findIndex((name) => name.startsWith(String(parts.month).toLowerCase()))
    : number('month') - 1;
  const date = new Date(0);
  date.setUTCFullYear(number('year'), month, number('day'));
  const hour = parts.half ? (number('hour') % 12) + (parts.half.toLowerCase() === 'p' ? 12 : 0) : number('hour');
  const seconds = (hour * 60 + number('minute')) * 60 + number('second');
  const isOnClock =
    seconds <= 86_400 && !(parts.half && number('hour') > 12) && number('minute') < 60 && number('second') <= 60;
  if (date.getUTCMonth() !== month || !isOnClock || number('zoneHour') > 23 || number('zoneMinute') > 59)
    return undefined;
  const zoneSeconds = (parts.sign === '-' ? -60 : 60) * (number('zoneHour') * 60 + number('zoneMinute'));
  const wholeMs = date.getTime() + (seconds - zoneSeconds) * 1000;
  const fraction = (parts.fraction ?? '').padEnd(6, '0');
  const micros = precision === 'us' ? Number(fraction.slice(3, 6)) : 0;
  const ms = wholeMs + Number(fraction.slice(0, 3));
  // By way of microseconds, so that a text and a number for the same instant give the same time.
  return micros === 0 ? ms : (1000 * ms + micros) / 1000;
}

const MS_IN = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };
const NAMES = { s: 'seconds', ms: 'milliseconds', us: 'microseconds', ns: 'nanoseconds' };
const UNITS = Object.keys(MS_IN) as TimeUnit[];

/** Advice when a numeric time looks to be in the wrong unit. Such a time is still used as given. */
export function unitHint(ms: number, unit: TimeUnit): string | undefined {
  // A whole number in this range is more likely a time in a test than a spreadsheet's date at midnight.
  if (unit === 'ms' && ms > 30_000 && ms < 60_000 && !Number.isInteger(ms)) {
    return `has event times like ${ms}. If they are a spreadsheet's dates, use (days - 25569) * 86400000 in an eventTime function.`;
  }
  const isLow = unit !== 's' && ms >= (unit === 'ms' ? 5e8 : 500) && ms < 5e9;
  if (!isLow && ms < 5e14) return undefined;
  // The unit in which the number would be a time between 1985 and 2128.
  const likely = UNITS.find((it) => (ms / MS_IN[unit]) * MS_IN[it] >= 5e11 && (ms / MS_IN[unit]) * MS_IN[it] < 5e12);
  const seen = `has event times in the year ${new Date(ms).getUTCFullYear()}.`;
  if (!likely) return `${seen} Check its timeUnit.`;
  return `${seen} If they are ${NAMES[likely]}, ${likely === 'ms' ? `remove timeUnit: '${unit}'` : `set timeUnit: '${likely}'`}.`;
}
