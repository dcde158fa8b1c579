import { shardline } from '../harness/contenders.js';
import { typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { jobInput } from '../jobs/sizes.js';
import { megabytes, ratio, whole } from '../report/format.js';

type Case = 'suspects' | 'running';
type Size = { records: number; samples: Usage[] };

const peakMb = (size: Size) => typical(size.samples).peakMb;

export const memory: Part<Case, { base: Size; tenfold: Size }> = {
  name: 'memory',
  summary: 'peak memory at ten times the input',
  onlyTimes: true,
  cases: ['suspects', 'running'],
  prepare: (job, { scale }) => [jobInput(job, scale), jobInput(job, 10 * scale)],
  measure(job, { scale }) {
    const at = (times: number): Size => {
      const input = jobInput(job, times * scale);
      const samples = race(job, input, { shardline: shardline(`jobs/${job}`) }, { rounds: 1 });
      return { records: input.count, samples: samples.shardline };
    };
    return { base: at(1), tenfold: at(10) };
  },
  header: ['job', 'records', 'peak memory', 'ten times the records', 'its peak memory', 'growth'],
  lines: (job, { base, tenfold }) => [
    [
      job,
      ...[base, tenfold].flatMap((size) => [whole(size.records), megabytes(peakMb(size))]),
      ratio(peakMb(tenfold) / peakMb(base)),
    ],
  ],
};
