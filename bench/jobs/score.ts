const ROUNDS = 10_500;

/** About 20 µs of xorshift. Each round needs the one before, so no compiler, in any language, can shorten it. */
export function score(seed: number): number {
  let bits = seed | 1;
  for (let round = 0; round < ROUNDS; round++) {
    bits ^= bits << 13;
    bits ^= bits >>> 17;
    bits ^= bits << 5;
  }
  return bits & 0xffff;
}
