import { expect, test } from 'vitest';
import { SpentBuffers } from '../../../dist/local/run/spent-buffers.js';

test("an epoch's buffers are freed when it is over, and no other epoch's", () => {
  const [first, second] = [new ArrayBuffer(8), new ArrayBuffer(16)];
  const spent = new SpentBuffers();
  spent.add(1, [first]);
  spent.add(2, [second]);
  spent.add(1, [first]);
  spent.freeBefore(2);
  expect([first.byteLength, second.byteLength]).toEqual([0, 16]);
});
