/** A double holds any whole number of this many digits. */
export const MAX_EXACT_DIGITS = 15;

const POWERS_OF_TEN = memory.data<f64>([
  1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
]);

/** How many of the 8 bytes at `at` are digits, before the first that is not. */
// @inline
function digitsInWord(at: i32): i32 {
  const word = load<u64>(at) ^ 0x3030303030303030;
  return i32(ctz(((word + 0x7676767676767676) | word) & 0x8080808080808080)) >> 3;
}

// @inline
export function countDigits(at: i32): i32 {
  let count = 0;
  let more = 0;
  do {
    more = digitsInWord(at + count);
    count += more;
  } while (more === 8);
  return count;
}

/** The value of 1 to 8 digits. Neighbouring digits are joined in pairs, then in fours, then all together. */
// @inline
function shortValue(at: i32, count: i32): u64 {
  let word = (load<u64>(at) & 0x0f0f0f0f0f0f0f0f) << u64(64 - 8 * count);
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/** The value of 1 to `MAX_EXACT_DIGITS` digits. */
// @inline
export function wholeValue(at: i32, count: i32): f64 {
  if (count <= 8) return f64(i64(shortValue(at, count)));
  const high = shortValue(at, count - 8);
  return f64(i64(high * 100000000 + shortValue(at + count - 8, 8)));
}

/**
 * The value of digits, a point and more digits, which together are at most `MAX_EXACT_DIGITS`. Dividend and divisor are
 * then both exact, so the quotient is rounded just as a parser would round it.
 */
export function decimalValue(at: i32, whole: i32, fraction: i32): f64 {
  const scale = load<f64>(POWERS_OF_TEN + 8 * fraction);
  return (wholeValue(at, whole) * scale + wholeValue(at + whole + 1, fraction)) / scale;
}
