// A mask has a bit for each of 64 bytes of input. The lowest bit is for the first byte.

// @inline
function joined(a: v128, b: v128, c: v128, d: v128): u64 {
  const low = u32(i8x16.bitmask(a) | (i8x16.bitmask(b) << 16));
  const high = u32(i8x16.bitmask(c) | (i8x16.bitmask(d) << 16));
  return u64(low) | (u64(high) << 32);
}

/** The bytes that are `byte`. */
// @inline
export function equalTo(at: i32, byte: i32): u64 {
  const wanted = i8x16.splat(i8(byte));
  const a = i8x16.eq(v128.load(at), wanted);
  const b = i8x16.eq(v128.load(at, 16), wanted);
  const c = i8x16.eq(v128.load(at, 32), wanted);
  const d = i8x16.eq(v128.load(at, 48), wanted);
  return joined(a, b, c, d);
}

/** The ASCII bytes that are above `byte`. */
// @inline
export function above(at: i32, byte: i32): u64 {
  const floor = i8x16.splat(i8(byte));
  const a = i8x16.gt_s(v128.load(at), floor);
  const b = i8x16.gt_s(v128.load(at, 16), floor);
  const c = i8x16.gt_s(v128.load(at, 32), floor);
  const d = i8x16.gt_s(v128.load(at, 48), floor);
  return joined(a, b, c, d);
}

/** Each opening quote and the bytes up to its closing quote, given the same mask of the 64 bytes before. */
// @inline
export function insideQuotes(quotes: u64, before: u64): u64 {
  let odd = quotes ^ (quotes << 1);
  odd ^= odd << 2;
  odd ^= odd << 4;
  odd ^= odd << 8;
  odd ^= odd << 16;
  odd ^= odd << 32;
  return odd ^ u64(i64(before) >> 63);
}
