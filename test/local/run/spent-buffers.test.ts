import { expect, test } from 'vitest';
import { SpentBuffers } from '../../../dist/local/run/spent-buffers.js';

test("an epoch's buffers are freed when it is over, and no other epoch's", () => {
  const [first, second] = [new ArrayBuffer(8), new ArrayBuffer(16)];
  const spent = new SpentBuffers();
  spent.add({ epoch: 1, number: 0 }, [first]);
  spent.add({ epoch: 2, number: 0 }, [second]);
  spent.add({ epoch: 1, number: 0 }, [first]);
  spent.freeBefore(2);
  expect([first.byteLength, second.byteLength]).toEqual([0, 16]);
});

test('those of a part are freed when the next part is under way', () => {
  const buffers = [new ArrayBuffer(8), new ArrayBuffer(16), new ArrayBuffer(24)];
  const spent = new SpentBuffers();
  for (const [at, number] of [0, 1, 1].entries()) spent.add({ epoch: 1, number }, [buffers[at]]);
  expect(buffers.map((buffer) => buffer.byteLength)).toEqual([0, 16, 24]);
});
