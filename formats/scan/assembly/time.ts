import { byteAt, MINUS, POINT, SPACE, ZERO } from './bytes';
import { countDigits } from './numbers';

const PLUS = 43;
const COLON = 58;
const LETTER_T = 84;
const LETTER_Z = 90;
const DAYS_IN_MONTH = memory.data<u8>([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);

/** The value of two digits. Anything else gives a number that no part of a time can be. */
// @inline
function pair(at: i32): u32 {
  const tens = u32(byteAt(at) - ZERO);
  const ones = u32(byteAt(at + 1) - ZERO);
  return max(tens, ones) > 9 ? 10000 : 10 * tens + ones;
}

/** Years are counted from March, which puts the leap day last. */
function daysSinceEpoch(year: u32, month: u32, day: u32): i32 {
  const years = month > 2 ? year : year - 1;
  const months = month > 2 ? month - 3 : month + 9;
  return i32(365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day) - 719469;
}

/**
 * The milliseconds of `YYYY-MM-DDTHH:MM:SS`, with a fraction and a `Z` or `+HH:MM` if it has them. It is NaN for any
 * other text, and for years outside 1971 to 9999, which `eventTimeMs` has more to say about.
 */
export function isoTime(from: i32, to: i32): f64 {
  if (to - from < 19 || byteAt(from + 4) !== MINUS || byteAt(from + 7) !== MINUS) return NaN;
  if (byteAt(from + 10) !== LETTER_T && byteAt(from + 10) !== SPACE) return NaN;
  if (byteAt(from + 13) !== COLON || byteAt(from + 16) !== COLON) return NaN;
  const year = 100 * pair(from) + pair(from + 2);
  const month = pair(from + 5);
  const day = pair(from + 8);
  const hour = pair(from + 11);
  const minute = pair(from + 14);
  const second = pair(from + 17);
  if (year < 1971 || year > 9999 || month - 1 > 11 || hour > 23 || minute > 59 || second > 59) return NaN;
  const isLeapDay = month === 2 && day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  if (day - 1 >= load<u8>(DAYS_IN_MONTH + month) && !isLeapDay) return NaN;

  let at = from + 19;
  let ms = 0;
  if (at < to && byteAt(at) === POINT) {
    const digits = countDigits(++at);
    if (digits === 0) return NaN;
    for (let place = 0; place < 3; place++) ms = 10 * ms + (place < digits ? byteAt(at + place) - ZERO : 0);
    at += digits;
  }
  let minutes = i32(60 * hour + minute);
  const sign = byteAt(at);
  if (at + 6 === to && (sign === PLUS || sign === MINUS) && byteAt(at + 3) === COLON) {
    if (pair(at + 1) > 23 || pair(at + 4) > 59) return NaN;
    minutes += (sign === PLUS ? -1 : 1) * i32(60 * pair(at + 1) + pair(at + 4));
  } else if (at !== to && !(at + 1 === to && sign === LETTER_Z)) return NaN;
  return f64((i64(daysSinceEpoch(year, month, day)) * 86400 + i64(60 * minutes + i32(second))) * 1000 + i64(ms));
}
