import { ENDS, INPUT, MAX_LINES } from '../layout';
import { afterLine, LF } from './bytes';

/** Counts the LFs in the input. */
export function countLineFeeds(length: i32): i32 {
  memory.fill(INPUT + length, 0, 64);
  const lf = i8x16.splat(i8(LF));
  let count = 0;
  for (let at = INPUT; at < INPUT + length; at += 64) {
    // Each match is -1.
    const first = i8x16.add(i8x16.eq(v128.load(at), lf), i8x16.eq(v128.load(at, 16), lf));
    const second = i8x16.add(i8x16.eq(v128.load(at, 32), lf), i8x16.eq(v128.load(at, 48), lf));
    const sums = i32x4.extadd_pairwise_i16x8_s(i16x8.extadd_pairwise_i8x16_s(i8x16.add(first, second)));
    const halves = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
    count -= i32x4.extract_lane(halves, 0) + i32x4.extract_lane(halves, 1);
  }
  return count;
}

/** Fills `ENDS` for input that ends in LF, and returns how many lines it found. */
export function findLines(length: i32): i32 {
  let count = 0;
  for (let at = INPUT; at < INPUT + length && count < MAX_LINES; count++) {
    at = afterLine(at);
    store<i32>(ENDS + 4 * count, at - INPUT);
  }
  return count;
}
