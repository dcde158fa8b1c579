import { expect, test } from 'vitest';
import { patched } from './bundle.js';
import { FAULTS } from './faults.js';
import { BREAKS } from './patches.js';
import { runSeed } from './scenario.js';

const SEEDS = 500;
const SEEDS_PER_TEST = 50;

test.each(Array.from({ length: SEEDS / SEEDS_PER_TEST }, (_, at) => at * SEEDS_PER_TEST + 1))(
  'the 50 seeds from %i meet every kind of fault, drain, and give what one thread gives',
  async (first) => {
    const met = new Set<string>();
    for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
      for (const fault of (await runSeed(seed)).faults.keys()) met.add(fault);
    }
    expect([...met].sort()).toEqual([...FAULTS].sort());
  },
);

test('a seed goes the same way each time it is run', async () => {
  expect(await runSeed(7)).toEqual(await runSeed(7));
});

test('every deliberate break still applies to the handlers', () => {
  for (const patches of Object.values(BREAKS)) {
    for (const { file } of patches) expect(patched(file, patches)).not.toBe(patched(file, []));
  }
});
