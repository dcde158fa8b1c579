import { countBefore } from '../../../base/order.js';
import { encodeValue } from '../../../base/values/codec.js';
import type { Accumulator } from './accumulator.js';

// HyperLogLog. Hashes are stored, so `hashOf` must never change.

/** The standard error is 1.04 over the square root of this: 0.81%. */
const REGISTERS = 1 << 14;
/** Up to this many hashes are kept, and counted exactly. Saved, they take less room than the registers. */
const MAX_EXACT = 1024;
const WORD = 0x100000000;
const MAX_RANK = 33;

/** Sorted hashes, or for each register the highest rank that a hash has had in it. */
type Sketch = number[] | Uint8Array;

const bits = new DataView(new ArrayBuffer(8));

/** Each bit of the word affects every bit of the result, and no two words give the same. */
function mixed(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

function finished(low: number, high: number): number {
  const first = mixed(low + mixed(high));
  const second = mixed(high + first + 0x9e3779b9);
  return (first & (REGISTERS - 1)) * WORD + (second >>> 0);
}

function hashOfText(text: string, seed: number): number {
  let low = seed;
  let high = text.length;
  for (let at = 0; at < text.length; at++) {
    low = mixed(low + text.charCodeAt(at));
    high = Math.imul(high ^ (high >>> 15), 0x9e3779b1) ^ low;
  }
  return finished(low, high);
}

/** 46 bits: a register, and a word whose leading zeros give the rank. Values are equal as for `countDistinct`. */
export function hashOf(value: unknown): number {
  if (typeof value === 'string') return hashOfText(value, 0x243f6a88);
  // A NaN's bits depend on the processor.
  if (typeof value !== 'number' || Number.isNaN(value)) return hashOfText(encodeValue(value), 0x13198a2e);
  bits.setFloat64(0, value + 0);
  return finished(bits.getInt32(4) ^ 0x299f31d0, bits.getInt32(0));
}

function add(sketch: Sketch, hash: number | null): Sketch {
  if (hash === null) return sketch;
  if (Array.isArray(sketch)) {
    const at = countBefore(sketch, (other) => other < hash);
    if (sketch[at] !== hash) sketch.splice(at, 0, hash);
    return sketch.length <= MAX_EXACT ? sketch : sketch.reduce<Sketch>(add, new Uint8Array(REGISTERS));
  }
  const register = Math.floor(hash / WORD);
  const rank = Math.clz32(hash) + 1;
  if (rank > sketch[register]) sketch[register] = rank;
  return sketch;
}

function merge(one: Sketch, other: Sketch): Sketch {
  const [larger, smaller] = one.length < other.length ? [other, one] : [one, other];
  if (Array.isArray(smaller)) return smaller.reduce(add, larger);
  for (let at = 0; at < REGISTERS; at++) if (smaller[at] > larger[at]) larger[at] = smaller[at];
  return larger;
}

/**
 * Otmar Ertl's estimator (2017). It is unbiased for small counts too, and needs only arithmetic that IEEE 754 defines
 * exactly. Its correction for full registers is left out, because they fill only near 2^46 values.
 */
function estimateOf(registers: Uint8Array): number {
  const withRank = new Uint32Array(MAX_RANK + 1);
  for (let at = 0; at < REGISTERS; at++) withRank[registers[at]]++;
  let sum = 0;
  for (let rank = MAX_RANK; rank > 0; rank--) sum = (sum + withRank[rank]) / 2;
  // Empty registers add the series x + x^2 + 2x^4 + 4x^8 + ..., where x is their share.
  let power = withRank[0] / REGISTERS;
  let series = power;
  for (let weight = 1; power > 0 && power < 1; weight *= 2) {
    power *= power;
    series += weight * power;
  }
  return Math.round((REGISTERS * REGISTERS) / (2 * Math.LN2) / (sum + REGISTERS * series));
}

export const approxDistinct: Accumulator<Sketch, number | null> = {
  init: () => [],
  add,
  merge,
  result: (sketch) => (Array.isArray(sketch) ? sketch.length : estimateOf(sketch)),
};
