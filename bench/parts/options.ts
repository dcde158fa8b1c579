import { join } from 'node:path';
import { ROOT } from '../harness/cache.js';
import { shardline } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { jobInput } from '../jobs/sizes.js';
import { ratio, seconds } from '../report/format.js';

type Row = Record<'unordered' | 'ordered' | 'checkpointed', Usage[]>;

const orderRatio = (row: Row) => pairedRatio(row.ordered, row.unordered, 'wallS');
const checkpointRatio = (row: Row) => pairedRatio(row.checkpointed, row.ordered, 'wallS');

export const options: Part<'suspects' | 'running', Row> = {
  name: 'options',
  summary: 'what keeping order and --state-dir cost',
  cases: ['suspects', 'running'],
  prepare: (job, { scale }) => [jobInput(job, scale)],
  measure(job, { rounds, scale }) {
    const pipeline = `jobs/${job}`;
    const contenders = {
      unordered: shardline(pipeline, () => ['--config', join(ROOT, 'bench/jobs/unordered.yaml')]),
      ordered: shardline(pipeline),
      checkpointed: shardline(pipeline, (scratchDir) => ['--state-dir', join(scratchDir, 'state')]),
    };
    return race(job, jobInput(job, scale), contenders, { rounds, match: 'lines' });
  },
  header: ['job', '`ordering: none`', 'default', '`--state-dir`', 'default ÷ none', '`--state-dir` ÷ default'],
  lines: (job, row) => [
    [
      job,
      ...[row.unordered, row.ordered, row.checkpointed].map((samples) => seconds(typical(samples).wallS)),
      ratio(orderRatio(row)),
      ratio(checkpointRatio(row)),
    ],
  ],
};
