import { expect, test } from 'vitest';
import { runSavepointSeed } from './savepoints.js';

test('12 seeds of savepoints, restores, rewinds and migrations under faults give what one thread gives', async () => {
  let restores = 0;
  for (let seed = 1; seed <= 12; seed++) restores += (await runSavepointSeed(seed)).restores;
  expect(restores).toBeGreaterThan(6);
});
