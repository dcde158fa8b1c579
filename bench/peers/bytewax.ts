import { join } from 'node:path';
import { ROOT } from '../harness/cache.js';
import { execute } from '../harness/measure.js';
import type { Contender } from '../harness/race.js';
import { built } from './build.js';

const SOURCE_DIR = join(ROOT, 'bench/peers/bytewax');

export function bytewax(job: string): Contender {
  const requirements = join(SOURCE_DIR, 'requirements.txt');
  const venv = built('bytewax', [requirements], (dir) => {
    execute(['python3', '-m', 'venv', dir]);
    execute([join(dir, 'bin/pip'), 'install', '--quiet', '--requirement', requirements]);
  });
  const python = [join(venv, 'bin/python'), join(SOURCE_DIR, 'jobs.py')] as const;
  return ({ inputs, outputDir }) => [...python, job, ...inputs, join(outputDir, 'out.jsonl')];
}
