import type { Accumulator } from './accumulator.js';

// A value is counted under the nearest number with seven significant bits, which is within 1/128 of it. That number is
// read from the value's bits, because logarithms differ between engines and processors.

/** Up to this many values are kept as they are, and give the exact percentile. */
const MAX_EXACT = 128;
/** Buckets from one power of two to the next. */
const PER_OCTAVE = 64;
/** Of the 20 bits of fraction in a double's upper half, those below the six that pick a bucket. */
const DROPPED_BITS = 14;
/** Tiny values are multiplied by this, which is 2^64, because the smallest have fewer significant bits. */
const SCALE = 0x10000000000000000;
const SCALE_BUCKETS = 64 * PER_OCTAVE;
const TINY = 1e-290;
const INFINITE_BUCKET = 2048 * PER_OCTAVE + SCALE_BUCKETS;

interface Histogram {
  count: number;
  min: number;
  max: number;
  /** The counts in each octave that has any. A double has about 4,200 octaves, which bounds the size. */
  octaves: Map<number, number[]>;
}

type Sketch = number[] | Histogram;

const bits = new DataView(new ArrayBuffer(8));

/** Buckets rise with their values. Zero is in bucket 0, and negative values are below it. */
function bucketOf(value: number): number {
  if (value < 0) return -bucketOf(-value);
  if (value === 0 || value === Infinity) return value === 0 ? 0 : INFINITE_BUCKET;
  bits.setFloat64(0, value < TINY ? value * SCALE : value);
  const rounded = (bits.getUint32(0) + (1 << (DROPPED_BITS - 1))) >>> DROPPED_BITS;
  return value < TINY ? rounded : rounded + SCALE_BUCKETS;
}

/** Four digits add less than 0.1% to the error, and do not suggest a precision that is not there. */
function middleOf(bucket: number): number {
  if (bucket < 0) return -middleOf(-bucket);
  if (bucket === INFINITE_BUCKET) return Infinity;
  const isTiny = bucket < 2 * SCALE_BUCKETS;
  bits.setUint32(0, (isTiny ? bucket : bucket - SCALE_BUCKETS) << DROPPED_BITS);
  bits.setUint32(4, 0);
  const middle = isTiny ? bits.getFloat64(0) / SCALE : bits.getFloat64(0);
  return Math.min(Number(middle.toPrecision(4)), Number.MAX_VALUE);
}

function countsIn({ octaves }: Histogram, octave: number): number[] {
  let counts = octaves.get(octave);
  if (!counts) {
    counts = new Array<number>(PER_OCTAVE).fill(0);
    octaves.set(octave, counts);
  }
  return counts;
}

function add(sketch: Sketch, value: number | null): Sketch {
  if (value === null) return sketch;
  if (Array.isArray(sketch)) {
    if (sketch.push(value) <= MAX_EXACT) return sketch;
    return sketch.reduce<Sketch>(add, { count: 0, min: value, max: value, octaves: new Map() });
  }
  const bucket = bucketOf(value);
  countsIn(sketch, Math.floor(bucket / PER_OCTAVE))[bucket & (PER_OCTAVE - 1)]++;
  sketch.count++;
  if (value < sketch.min) sketch.min = value;
  if (value > sketch.max) sketch.max = value;
  return sketch;
}

const countOf = (sketch: Sketch) => (Array.isArray(sketch) ? sketch.length : sketch.count);

function merge(one: Sketch, other: Sketch): Sketch {
  const [larger, smaller] = countOf(one) < countOf(other) ? [other, one] : [one, other];
  if (Array.isArray(smaller)) return smaller.reduce(add, larger);
  const merged = larger as Histogram;
  for (const [octave, counts] of smaller.octaves) {
    const sums = countsIn(merged, octave);
    for (let at = 0; at < PER_OCTAVE; at++) sums[at] += counts[at];
  }
  merged.count += smaller.count;
  merged.min = Math.min(merged.min, smaller.min);
  merged.max = Math.max(merged.max, smaller.max);
  return merged;
}

/** The lowest value has rank 1. */
function valueAt(sketch: Sketch, rank: number): number {
  if (Array.isArray(sketch)) return Float64Array.from(sketch).sort()[rank - 1];
  const { count, min, max, octaves } = sketch;
  if (rank === 1 || rank === count) return rank === 1 ? min : max;
  let seen = 0;
  for (const [octave, counts] of [...octaves].sort(([a], [b]) => a - b)) {
    for (let at = 0; at < PER_OCTAVE; at++) {
      seen += counts[at];
      if (seen >= rank) return Math.max(min, Math.min(max, middleOf(octave * PER_OCTAVE + at)));
    }
  }
  return max;
}

/** The sketch does not depend on `p`, which may therefore change while a window is open. */
export const percentile = (p: number): Accumulator<Sketch, number | null> => ({
  init: () => [],
  add,
  merge,
  result(sketch) {
    const count = countOf(sketch);
    // Rounded, or 1.1% of 1,000 would be a little more than 11.
    const rank = Math.ceil(Number(((p * count) / 100).toPrecision(15)));
    return count === 0 ? null : valueAt(sketch, Math.max(1, rank));
  },
});
