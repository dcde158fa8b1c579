import fc from 'fast-check';
import { countWindow } from 'shardline';
import { runTest } from 'shardline/testing';
import { expect, test } from 'vitest';
import { chain, runBothWays } from './harness.js';

const MAX = Number.MAX_SAFE_INTEGER;
const summing = chain((s) =>
  s.aggregate('sum', { window: countWindow(100), fields: (a) => ({ sum: a.sum((v) => v), mean: a.mean((v) => v) }) }),
);
const sumOf = async (values) => (await runTest(summing, { in: values }, { repeat: false })).outputs.out[0].sum;

test('a sum of safe integers that leaves the safe range is an exact bigint', async () => {
  expect((await runBothWays(summing, { in: [MAX, 2] })).text.out).toContain('"sum":9007199254740993,');
  expect(await sumOf([-MAX, -2])).toBe(-9007199254740993n);
});

test('a sum that comes back into the safe range is an exact number, and so is its mean', async () => {
  expect((await runBothWays(summing, { in: [MAX, 2, -MAX, 0] })).out).toEqual([{ sum: 2, mean: 0.5 }]);
});

const safe = fc.oneof(fc.maxSafeInteger(), fc.constantFrom(MAX, -MAX, 1, 2));

test('safe integers add up as bigints do', async () => {
  const isExact = async (values) => {
    expect(BigInt(await sumOf(values))).toBe(values.reduce((sum, v) => sum + BigInt(v), 0n));
  };
  await fc.assert(fc.asyncProperty(fc.array(safe, { minLength: 1 }), isExact), { seed: 1, numRuns: 150 });
});

test('a sum with any other number in it adds up in floating point, in arrival order', async () => {
  const other = fc.constantFrom(0.5, -0.5, 0.1, 2 ** 53, 1e21, -1e21);
  const mixed = fc
    .array(fc.oneof(safe, other), { minLength: 1 })
    .filter((values) => !values.every(Number.isSafeInteger));
  const isFloat = async (values) => {
    expect(await sumOf(values)).toBe(values.reduce((sum, v) => sum + v, 0));
  };
  await fc.assert(fc.asyncProperty(mixed, isFloat), { seed: 1, numRuns: 300, examples: [[[0.5, 0.5, MAX, 1]]] });
});
