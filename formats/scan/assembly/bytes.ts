export const LF = 10;
export const CR = 13;
export const SPACE = 32;
export const QUOTE = 34;
export const COMMA = 44;
export const MINUS = 45;
export const POINT = 46;
export const ZERO = 48;
export const BACKSLASH = 92;

// @inline
export function byteAt(at: i32): i32 {
  return load<u8>(at);
}

/** A bit for each of the 16 bytes at `at` that is `byte`. */
// @inline
export function matches(at: i32, byte: i32): i32 {
  return i8x16.bitmask(i8x16.eq(v128.load(at), i8x16.splat(i8(byte))));
}

/** The offset after the next LF. There must be one. */
// @inline
export function afterLine(from: i32): i32 {
  let at = from;
  while (matches(at, LF) === 0) at += 16;
  return at + ctz(matches(at, LF)) + 1;
}

// @inline
export function isSame(a: i32, b: i32, length: i32): bool {
  let done = 0;
  let same = 0;
  do {
    same = ctz(~i8x16.bitmask(i8x16.eq(v128.load(a + done), v128.load(b + done))));
    done += same;
  } while (same === 16 && done < length);
  return done >= length;
}

/** Up to 8 bytes, padded with zeros. */
// @inline
export function headOf(at: i32, length: i32): u64 {
  const word = load<u64>(at);
  return length >= 8 ? word : word & ((u64(1) << u64(8 * length)) - 1);
}
