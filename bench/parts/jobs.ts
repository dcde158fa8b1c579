import { loop, shardline } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { JOBS, type Job, jobInput } from '../jobs/sizes.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

export interface JobRow {
  records: number;
  loop: Usage[];
  shardline: Usage[];
}

function cells(samples: Usage[]): string[] {
  const { wallS, cpuS, peakMb } = typical(samples);
  const walls = samples.map((sample) => sample.wallS);
  const range = `${Math.min(...walls).toFixed(2)} to ${Math.max(...walls).toFixed(2)}`;
  return [`${seconds(wallS)} (${range})`, seconds(cpuS), megabytes(peakMb)];
}

const wallRatio = (row: JobRow) => pairedRatio(row.shardline, row.loop, 'wallS');

export const jobs: Part<Job, JobRow> = {
  name: 'jobs',
  summary: 'three jobs beside hand-written one-thread loops',
  cases: JOBS,
  prepare: (job, { scale }) => [jobInput(job, scale)],
  measure(job, settings) {
    const input = jobInput(job, settings.scale);
    const contenders = { loop: loop(job), shardline: shardline(`jobs/${job}`) };
    return { records: input.count, ...race(job, input, contenders, settings) };
  },
  header: ['job', 'records', 'run by', 'wall time (range)', 'CPU time', 'peak memory', "wall time ÷ the loop's"],
  lines: (job, row) => [
    [job, whole(row.records), 'loop', ...cells(row.loop)],
    ['', '', 'Shardline', ...cells(row.shardline), ratio(wallRatio(row))],
  ],
};
