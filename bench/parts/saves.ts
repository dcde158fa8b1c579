import {
  appendFileSync,
  copyFileSync,
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from 'shardline/local';
import { cacheDir, type Input, inputFile, take } from '../harness/cache.js';
import { pipelineFile, runCommand } from '../harness/contenders.js';
import { measure, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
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

async function until(check: () => boolean): Promise<void> {
  while (!check()) await sleep(20);
}

/** Follows the input, so that its end closes nothing, until `use` is done. Stopping takes a checkpoint. */
async function following<T>(pipeline: string, dir: string, use: (count: () => number) => Promise<T>): Promise<T> {
  const [input, out, stateDir] = ['in.jsonl', 'out.jsonl', 'state'].map((name) => join(dir, name));
  const source = pipeline.startsWith('keys') ? 'readings' : 'events';
  const running = run(pipelineFile(pipeline), {
    inputs: { [source]: input },
    outputs: { out },
    stateDir,
    follow: true,
  });
  const result = await use(() => {
    if (running.state !== 'running') throw new Error(`${pipeline} ended early.`);
    return running.counts()[source]?.in ?? 0;
  });
  running.cancel();
  const { error } = await running.wait();
  if (error) throw error;
  return result;
}

/** The size of the state files that the next checkpoint writes. */
async function bytesSavedFor(record: unknown, file: string, state: string): Promise<number> {
  const checkpoint = () => readFileSync(join(state, 'checkpoint'), 'hex');
  const [names, before] = [readdirSync(state), checkpoint()];
  appendFileSync(file, `${JSON.stringify(record)}\n`);
  await until(() => checkpoint() !== before);
  const written = readdirSync(state).filter((name) => name.startsWith('state-') && !names.includes(name));
  return written.reduce((sum, name) => sum + statSync(join(state, name)).size, 0);
}

async function measureSize(pipeline: string, input: Input): Promise<Size> {
  const dir = mkdtempSync(join(cacheDir('scratch'), 'saves-'));
  const [file, out, state, kept] = ['in.jsonl', 'out.jsonl', 'state', 'kept'].map((name) => join(dir, name));
  try {
    copyFileSync(inputFile(input), file);
    await following(pipeline, dir, (count) => until(() => count() >= input.count));
    const [first, second] = [...take(input.generate(), input.count + 2)].slice(-2);
    // A run's first checkpoint is a snapshot, and its second is a delta.
    const [stateBytes, deltaBytes] = await following(pipeline, dir, async () => [
      await bytesSavedFor(first, file, state),
      await bytesSavedFor(second, file, state),
    ]);
    cpSync(state, kept, { recursive: true });
    const resumes = THREADS.map((threads) => {
      rmSync(state, { recursive: true });
      cpSync(kept, state, { recursive: true });
      const flags = ['--output', out, '--state-dir', state, '--parallelism', String(threads)];
      return measure([...runCommand(pipeline, file), ...flags], join(dir, 'usage'));
    });
    return { records: input.count, stateBytes, deltaBytes, resumes };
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
};
