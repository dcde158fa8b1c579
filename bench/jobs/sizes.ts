import type { Input } from '../harness/cache.js';
import { logs } from '../inputs/logs.js';

const RECORDS = { suspects: 2_000_000, running: 2_000_000, heavy: 300_000 };

export type Job = keyof typeof RECORDS;
export const JOBS = Object.keys(RECORDS) as Job[];

export function jobInput(job: Job, scale: number): Input {
  return logs(RECORDS[job] * scale);
}
