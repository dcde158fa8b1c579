import { inputFile } from '../harness/cache.js';
import { runCommand } from '../harness/contenders.js';
import { firstOutputS, median } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { JOBS, type Job, jobInput } from '../jobs/sizes.js';
import { seconds } from '../report/format.js';

export const firstOutput: Part<Job, number[]> = {
  name: 'first-output',
  summary: 'time from starting the process to its first byte of output',
  onlyTimes: true,
  cases: JOBS,
  prepare: (job, { scale }) => [jobInput(job, scale)],
  async measure(job, { rounds, scale }) {
    const command = runCommand(`jobs/${job}`, inputFile(jobInput(job, scale)));
    const samples: number[] = [];
    for (let round = 0; round < rounds; round++) samples.push(await firstOutputS(command));
    return samples;
  },
  header: ['job', 'first output'],
  lines: (job, samples) => [[job, seconds(median(samples))]],
};
