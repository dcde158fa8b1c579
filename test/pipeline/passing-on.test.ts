import { expect, test } from 'vitest';
import { chain, runBothWays, through } from './harness.js';

// Lanes pass a result on the moment that it is emitted, and the sequential run when its function has returned.

test('what a generator yields is passed on once it has finished, or thrown', async () => {
  const { out, dead } = await through([{ n: 2 }, { n: 3 }], (input) =>
    input.flatMap('paths', function* ({ n }) {
      const path = [];
      for (let at = 0; at < n; at++) {
        if (at === 2) throw new Error('too far');
        path.push(at);
        yield { path };
      }
    }),
  );
  expect(out).toEqual(new Array(4).fill({ path: [0, 1] }));
  expect(dead).toMatchObject([{ step: 'paths', reason: 'too far' }]);
});

test('state that goes straight to a sink is written as it was, without what a copy lacks', async () => {
  const { out } = await through([{ k: 'a' }, { k: 'a' }, { k: 'b' }], (input) =>
    input.scan('count', {
      partitionBy: 'k',
      init: () => ({ n: 0 }),
      step(state, { k }) {
        state.n++;
        return [state, k === 'a' ? state : Object.defineProperty({ k }, 'toJSON', { value: () => 'hidden' })];
      },
    }),
  );
  expect(out).toEqual([{ n: 1 }, { n: 2 }, { k: 'b' }]);
});

test('a failure is not blamed on the line that emitted the record', async () => {
  const pipeline = chain((input) =>
    input
      .process('pass', { init: () => null, onRecord: (record, context) => context.emit(record) })
      .flatMap('spread', (record) => record.missing),
  );
  const { error } = await runBothWays(pipeline, { in: [{}] }, { pipeline: { on_error: 'fail' } });
  expect(error).toContain('returned undefined instead of an array. The record');
});
