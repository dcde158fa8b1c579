import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Packing } from '../handlers/events.js';
import { cacheDir, type Input, inputFile, ROOT } from '../harness/cache.js';
import { loop, pipelineFile } from '../harness/contenders.js';
import { execute, measure, median } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { logs } from '../inputs/logs.js';
import { metrics } from '../inputs/metrics.js';
import { visits } from '../inputs/visits.js';
import { ratio, whole } from '../report/format.js';

interface Case {
  job: string;
  packing: Packing;
  input(scale: number): Input;
}

/** A stream has no end, so even the smallest input must be long enough to close a window. */
const scaled = (records: number, scale: number, least = 60_000) => Math.max(least, records * scale);

const CASES = {
  lines: { job: 'flat', packing: 'lines', input: (scale) => logs(scaled(2e6, scale)) },
  kpl: { job: 'flat', packing: 'kpl', input: (scale) => logs(scaled(2e6, scale)) },
  single: { job: 'flat', packing: 'single', input: (scale) => logs(scaled(6e5, scale)) },
  nested: { job: 'nested', packing: 'lines', input: (scale) => visits(scaled(1e6, scale)) },
  filtered: { job: 'filtered', packing: 'lines', input: (scale) => metrics(scaled(25e4, scale, 12_000)) },
  spread: { job: 'spread', packing: 'lines', input: (scale) => logs(scaled(1e6, scale)) },
} satisfies Record<string, Case>;

type Name = keyof typeof CASES;

/** CPU seconds in one round. `runtime` is Lambda's own parsing of the events, which any handler waits for. */
type Sample = Record<'loop' | 'runtime' | 'split' | 'worker' | 'merge', number>;

const INVOKE = ['--expose-gc', '--import', import.meta.resolve('tsx'), join(ROOT, 'bench/handlers/invoke.ts')];

const totalOf = ({ split, worker, merge }: Sample) => split + worker + merge;

/** A stream has no end to close its last window, as a file has. */
function withoutLastWindow(output: string): string {
  const { windowEnd } = JSON.parse(output.slice(output.lastIndexOf('{')));
  if (windowEnd === undefined) return output;
  return output.slice(0, output.lastIndexOf('{', output.indexOf(`"windowEnd":${windowEnd}`)));
}

function runRound({ job, packing }: Case, input: string, isTimed: boolean): Sample {
  const dir = mkdtempSync(join(cacheDir('scratch'), 'handlers-'));
  const output = join(dir, 'out.jsonl');
  try {
    const command = loop(job)({ inputs: [input], outputDir: dir, scratchDir: dir });
    let loopS = 0;
    if (isTimed) loopS = measure(command, join(dir, 'usage')).cpuS;
    else execute(command);
    const expected = withoutLastWindow(readFileSync(output, 'utf8'));
    if (expected === '') throw new Error(`No window of ${job} closes in this input.`);
    const printed = execute([process.execPath, ...INVOKE, pipelineFile(`jobs/${job}`), packing, input, output]);
    if (readFileSync(output, 'utf8') !== expected) throw new Error(`The handlers' output of ${job} is not the loop's.`);
    return { loop: loopS, ...JSON.parse(printed) };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export const handlers: Part<Name, { records: number; samples: Sample[] }> = {
  name: 'handlers',
  summary: 'µs of CPU a record in the Lambda handlers alone, beside a hand-written loop over a file',
  cases: Object.keys(CASES) as Name[],
  prepare: (name, { scale }) => [CASES[name].input(scale)],
  measure(name, { rounds, scale }) {
    const input = CASES[name].input(scale);
    const round = () => runRound(CASES[name], inputFile(input), rounds > 0);
    return { records: input.count, samples: Array.from({ length: Math.max(1, rounds) }, round) };
  },
  header: ['job', 'packing', 'records', 'split', 'workers', 'merge', 'all', 'loop', 'all ÷ loop', "Lambda's parsing"],
  lines(name, { records, samples }) {
    const { job, packing } = CASES[name];
    const us = (cpuS: (sample: Sample) => number) => ((median(samples.map(cpuS)) * 1e6) / records).toFixed(2);
    const of = (part: keyof Sample) => us((sample) => sample[part]);
    const overLoop = ratio(median(samples.map((sample) => totalOf(sample) / sample.loop)));
    const times = [of('split'), of('worker'), of('merge'), us(totalOf), of('loop')];
    return [[job, packing, whole(records), ...times, overLoop, of('runtime')]];
  },
};
