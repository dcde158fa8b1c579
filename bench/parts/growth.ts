import type { Input } from '../harness/cache.js';
import { sequential, shardline } from '../harness/contenders.js';
import { typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { burst, steady, swapped } from '../inputs/events.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

type Size = { records: number; samples: Usage[] };

/** `holdsInput` is for a pipeline that must keep every record, so that its memory has to grow. */
const CASES = {
  'reset-timers': { inputOf: (scale: number) => steady(300_000 * scale, 10), holdsInput: false },
  session: { inputOf: (scale: number) => swapped(50_000 * scale), holdsInput: true },
  lookup: { inputOf: (scale: number) => steady(50_000 * scale, 1), holdsInput: true },
  join: { inputOf: (scale: number) => steady(50_000 * scale, 1), holdsInput: true },
  burst: { inputOf: (scale: number) => burst(63_000 * scale), holdsInput: false },
} satisfies Record<string, { inputOf(scale: number): Input; holdsInput: boolean }>;

type Case = keyof typeof CASES;

const cpuS = (size: Size) => typical(size.samples).cpuS;
const peakMb = (size: Size) => typical(size.samples).peakMb;
const cells = (size: Size) => [whole(size.records), seconds(cpuS(size)), megabytes(peakMb(size))];

export const growth: Part<Case, { base: Size; tenfold: Size }> = {
  name: 'growth',
  summary: 'cost at ten times the input, for pipelines that are hard on state',
  cases: Object.keys(CASES) as Case[],
  prepare: (name, { scale }) => [scale, 10 * scale].map(CASES[name].inputOf),
  measure(name, { rounds, scale }) {
    const pipeline = `growth/${name}`;
    const at = (times: number): Size => {
      const input = CASES[name].inputOf(times * scale);
      const contenders = { sequential: sequential(pipeline), shardline: shardline(pipeline) };
      const samples = race(name, input, contenders, { rounds, once: 'sequential' });
      return { records: input.count, samples: samples.shardline };
    };
    return { base: at(1), tenfold: at(10) };
  },
  header: ['pipeline', 'records', 'CPU', 'peak memory', 'growth of CPU'],
  lines: (name, { base, tenfold }) => [
    [name, ...cells(base)],
    ['', ...cells(tenfold), ratio(cpuS(tenfold) / cpuS(base))],
  ],
};
