import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';

export type Command = readonly [program: string, ...args: string[]];

/** What one whole process cost. */
export interface Usage {
  wallS: number;
  cpuS: number;
  peakMb: number;
}

const STDERR_TAIL_CHARS = 4000;

/** Runs a command to its end and gives its stdout. Throws, with the end of what it printed, unless it succeeds. */
export function execute([program, ...args]: Command, env = process.env): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, { env, encoding: 'utf8', maxBuffer: 1 << 26 });
  if (error) throw new Error(`Could not run ${program}: ${error.message}. See docs/performance.md for what is needed.`);
  if (status === 0) return stdout;
  throw new Error(`${program} ${args.join(' ')} failed:\n${(stdout + stderr).slice(-STDERR_TAIL_CHARS)}`);
}

let gnuTime: string | undefined;

/** Node cannot ask what a child used, and on Linux a child's own figure for peak memory starts at its parent's. */
function findGnuTime(): string {
  gnuTime ??= ['time', 'gtime'].find((program) => spawnSync(program, ['-f', '%M', 'true']).status === 0);
  if (!gnuTime) throw new Error('Measuring needs GNU time: "apt install time" or "brew install gnu-time".');
  return gnuTime;
}

export function measure(command: Command, usageFile: string): Usage {
  const time = findGnuTime();
  const startMs = performance.now();
  execute([time, '-f', '%U %S %M', '-o', usageFile, ...command]);
  const wallS = Math.round(performance.now() - startMs) / 1000;
  const [userS, systemS, peakKib] = readFileSync(usageFile, 'utf8').split(' ').map(Number);
  return { wallS, cpuS: Number((userS + systemS).toFixed(2)), peakMb: Math.round((peakKib * 1024) / 1e6) };
}

/** Seconds from starting a command to its first byte on stdout. The process is then ended. */
export async function firstOutputS([program, ...args]: Command): Promise<number> {
  const startMs = performance.now();
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'ignore'] });
  let firstMs: number | undefined;
  child.stdout.once('data', () => {
    firstMs = performance.now();
    child.kill('SIGKILL');
  });
  await once(child, 'close');
  if (firstMs === undefined) throw new Error(`${program} ${args.join(' ')} ended without output.`);
  return Math.round(firstMs - startMs) / 1000;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export function typical(samples: readonly Usage[]): Usage {
  const of = (field: keyof Usage) => median(samples.map((sample) => sample[field]));
  return { wallS: of('wallS'), cpuS: of('cpuS'), peakMb: of('peakMb') };
}

/** The median of each round's own ratio, which drift in the machine's speed moves less than a ratio of medians. */
export function pairedRatio(samples: readonly Usage[], baseline: readonly Usage[], field: keyof Usage): number {
  return median(samples.map((sample, round) => sample[field] / baseline[round][field]));
}
