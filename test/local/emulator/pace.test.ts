import { expect, test } from 'vitest';
import { layoutOf } from '../../../dist/functions/protocol/layout.js';
import { Pace } from '../../../dist/local/emulator/pace.js';
import { sums } from '../../simulator/pipelines.js';
import { topologyOf } from '../../simulator/simulation.js';

test('epochs grow only once every stage has run one quickly, and shrink when one is slow', () => {
  const layout = layoutOf(topologyOf(sums(), { parallelism: 2 }));
  const pace = new Pace(120_000);
  const after = (Stage: string, Epochs: number, durationMs: number) => {
    pace.see({ level: 'info', message: 'committed', Stage, Epochs, durationMs });
    return pace.isFast(layout);
  };
  expect([after('split', 1, 10), after('merge', 1, 10), after('sum', 0, 10)]).toEqual([false, false, false]);
  expect([after('sum', 4, 4000), after('sum', 1, 4000)]).toEqual([true, false]);
});
