import { loop, shardline } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import { atMost, type Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { JOBS, type Job, jobInput } from '../jobs/sizes.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

export interface JobRow {
  records: number;
  loop: Usage[];
  shardline: Usage[];
}

const MAX_RATIO: Record<Job, number> = { suspects: 0.8, running: 0.9, heavy: 0.58 };
export const MAX_PEAK_MB = 300;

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
  targets: (job, row) => [
    atMost(`${job}: wall time ÷ the loop's`, wallRatio(row), MAX_RATIO[job], ratio),
    atMost(`${job}: peak memory`, typical(row.shardline).peakMb, MAX_PEAK_MB, megabytes),
  ],
};
