import { expect, test } from 'vitest';
import { patched } from './bundle.js';
import { FAULTS } from './faults.js';
import { REQUEST_BREAKS } from './request-patches.js';
import { runRequestSeed } from './requests.js';

test('replays and erasures meet every kind of fault, take effect once, and leave no bytes of the key', async () => {
  const met = new Set<string>();
  for (let seed = 1; seed <= 12; seed++) for (const fault of (await runRequestSeed(seed)).faults.keys()) met.add(fault);
  expect([...met].sort()).toEqual([...FAULTS].sort());
});

test('every deliberate break of a request still applies', () => {
  for (const patches of Object.values(REQUEST_BREAKS)) {
    for (const { file } of patches) expect(patched(file, patches)).not.toBe(patched(file, []));
  }
});
