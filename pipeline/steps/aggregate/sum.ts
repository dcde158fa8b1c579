export type Numeric = number | bigint;

/**
 * A running sum. Safe integers add up exactly however large their sum gets, and anything else adds up in floating
 * point. A plain number that is a safe integer is always such an exact sum. The two cases that this leaves are boxed:
 * an exact sum that has left the safe range, and a floating-point sum that happens to be whole.
 */
export type Sum = Numeric | { float: number; exact: bigint | null };

const { isSafeInteger } = Number;

const inexact = (float: number): Sum => (isSafeInteger(float) ? { float, exact: null } : float);

export function plus(sum: Sum, input: Numeric): Sum {
  if (typeof sum === 'number' && typeof input === 'number') {
    const float = sum + input;
    if (!isSafeInteger(sum) || !isSafeInteger(input)) return inexact(float);
    return isSafeInteger(float) ? float : { float, exact: BigInt(sum) + BigInt(input) };
  }
  if (typeof sum === 'object' && typeof input === 'number') {
    const float = sum.float + input;
    return sum.exact !== null && isSafeInteger(input) ? { float, exact: sum.exact + BigInt(input) } : inexact(float);
  }
  const before = totalOf(sum);
  return isWhole(before) && isWhole(input) ? BigInt(before) + BigInt(input) : inexact(Number(before) + Number(input));
}

const isWhole = (value: Numeric) => typeof value === 'bigint' || Number.isInteger(value);

export function totalOf(sum: Sum): Numeric {
  if (typeof sum !== 'object') return sum;
  if (sum.exact === null) return sum.float;
  return isSafeInteger(Number(sum.exact)) ? Number(sum.exact) : sum.exact;
}
