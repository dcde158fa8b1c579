import { appendFileSync, copyFileSync, cpSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from 'shardline/local';
import { cacheDir, type Input, inputFile, take } from '../harness/cache.js';
import { pipelineFile, runCommand } from '../harness/contenders.js';
import { measure, type Usage } from '../harness/measure.js';
import { atMost, type Part } from '../harness/part.js';
import { steady, swapped } from '../inputs/events.js';
import { readings } from '../inputs/readings.js';
import { megabytes, seconds, whole } from '../report/format.js';

type Size = { records: number; stateBytes: number; deltaBytes: number; resumes: Usage[] };

const CASES = {
  session: { pipeline: 'growth/session', inputOf: (scale: number) => swapped(20_000 * scale) },
  join: { pipeline: 'growth/join', inputOf: (scale: number) => steady(5000 * scale, 1) },
  keys: { pipeline: 'keys/state', inputOf: (scale: number) => readings(100_000 * scale, 100_000 * scale) },
};

type Case = keyof typeof CASES;

const THREADS = [2, 8];
const MAX_DELTA_BYTES = 2000;

const bytesIn = (dir: string) => readdirSync(dir).reduce((sum, name) => sum + statSync(join(dir, name)).size, 0);

/** Stops with a checkpoint once the source has had `count` records, before the input's end can close anything. */
async function follow(pipeline: string, dir: string, count: number): Promise<void> {
  const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(dir, name));
  const source = pipeline.startsWith('keys') ? 'readings' : 'events';
  const running = run(pipelineFile(pipeline), {
    inputs: { [source]: input },
    outputs: { out },
    stateDir,
    follow: true,
  });
  while (running.state === 'running' && (running.counts()[source]?.in ?? 0) < count) await sleep(50);
  running.cancel();
  const { error } = await running.wait();
  if (error) throw error;
}

async function measureSize(pipeline: string, input: Input): Promise<Size> {
  const dir = mkdtempSync(join(cacheDir('scratch'), 'saves-'));
  const [file, out, state, kept] = ['in.jsonl', 'out.jsonl', 'state', 'kept'].map((name) => join(dir, name));
  try {
    copyFileSync(inputFile(input), file);
    await follow(pipeline, dir, input.count);
    // The first record after a run of many may find a snapshot due, so the second is the one that is measured.
    const sizes: number[] = [];
    for (const record of [...take(input.generate(), input.count + 2)].slice(-2)) {
      appendFileSync(file, `${JSON.stringify(record)}\n`);
      await follow(pipeline, dir, input.count + sizes.length + 1);
      sizes.push(bytesIn(state));
    }
    cpSync(state, kept, { recursive: true });
    const resumes = THREADS.map((threads) => {
      rmSync(state, { recursive: true });
      cpSync(kept, state, { recursive: true });
      const flags = ['--output', out, '--state-dir', state, '--parallelism', String(threads)];
      return measure([...runCommand(pipeline, file), ...flags], join(dir, 'usage'));
    });
    return { records: input.count, stateBytes: sizes[0], deltaBytes: sizes[1] - sizes[0], resumes };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export const saves: Part<Case, Size[]> = {
  name: 'saves',
  summary: 'what one more record adds to saved state, and the cost of resuming',
  onlyTimes: true,
  cases: Object.keys(CASES) as Case[],
  prepare: (name, { scale }) => [scale, 10 * scale].map(CASES[name].inputOf),
  async measure(name, { scale }) {
    const { pipeline, inputOf } = CASES[name];
    return [await measureSize(pipeline, inputOf(scale)), await measureSize(pipeline, inputOf(10 * scale))];
  },
  header: ['state', 'records', 'saved', 'one more record', ...THREADS.map((count) => `resume on ${count} threads`)],
  lines: (name, sizes) =>
    sizes.map(({ records, stateBytes, deltaBytes, resumes }, at) => [
      at === 0 ? name : '',
      whole(records),
      `${whole(stateBytes / 1000)} kB`,
      `${whole(deltaBytes)} bytes`,
      ...resumes.map(({ cpuS, peakMb }) => `${seconds(cpuS)} CPU, ${megabytes(peakMb)}`),
    ]),
  targets: (name, [, tenfold]) => [
    atMost(`${name}: bytes saved for one more record`, tenfold.deltaBytes, MAX_DELTA_BYTES, whole),
  ],
};
