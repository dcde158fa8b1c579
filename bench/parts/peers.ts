import type { Input } from '../harness/cache.js';
import { shardline } from '../harness/contenders.js';
import { typical, type Usage } from '../harness/measure.js';
import type { Part, Settings } from '../harness/part.js';
import { race } from '../harness/race.js';
import { logs } from '../inputs/logs.js';
import { JOBS, type Job, jobInput } from '../jobs/sizes.js';
import { nexmarkInput } from '../nexmark/events.js';
import { bytewax } from '../peers/bytewax.js';
import { flink } from '../peers/flink.js';
import { megabytes, rate, seconds, whole } from '../report/format.js';

type Case = Job | 'q1' | 'q5' | 'q8';

/** One engine on a tiny, a short and a long input. */
export type Series = { records: number; samples: Usage[] }[];

export interface PeerRow {
  Shardline: Series;
  Flink: Series;
  Bytewax?: Series;
}

const TINY_RECORDS = 5000;
/** Python has no compiler to warm up, and would need minutes for the others' inputs. */
const BYTEWAX_RECORDS = [100_000, 400_000];

const isJob = (name: Case): name is Job => JOBS.includes(name as Job);

function flinkInputs(name: Case, scale: number): Input[] {
  const short = isJob(name) ? jobInput(name, scale) : nexmarkInput(scale);
  const long = short.count * (name === 'heavy' ? 3 : 5);
  return [{ ...short, count: TINY_RECORDS }, short, { ...short, count: long }];
}

function bytewaxInputs(scale: number): Input[] {
  return [logs(TINY_RECORDS), ...BYTEWAX_RECORDS.map((count) => logs(count * scale))];
}

function measure(name: Case, { rounds, scale }: Settings): PeerRow {
  const Shardline = shardline(`${isJob(name) ? 'jobs' : 'nexmark'}/${name}`);
  const row: PeerRow = { Shardline: [], Flink: [] };
  for (const input of flinkInputs(name, scale)) {
    const samples = race(name, input, { Shardline, Flink: flink(name) }, { rounds, match: 'lines' });
    row.Shardline.push({ records: input.count, samples: samples.Shardline });
    row.Flink.push({ records: input.count, samples: samples.Flink });
  }
  if (!isJob(name)) return row;
  row.Bytewax = bytewaxInputs(scale).map((input) => {
    const contenders = { Shardline, Bytewax: bytewax(name) };
    const samples = race(name, input, contenders, { rounds, match: 'lines', once: 'Shardline' });
    return { records: input.count, samples: samples.Bytewax };
  });
  return row;
}

/**
 * The long input's extra records over the extra time they took. Start-up and warming up cancel out.
 * It is NaN when the inputs are too small for that time to show.
 */
export function steadyRate([, short, long]: Series, clock: 'cpuS' | 'wallS'): number {
  const extraS = typical(long.samples)[clock] - typical(short.samples)[clock];
  return extraS > 0 ? (long.records - short.records) / extraS : Number.NaN;
}

function cells(series: Series): string[] {
  const [tiny, short, long] = series.map((size) => typical(size.samples));
  return [
    seconds(tiny.wallS),
    `${seconds(short.wallS)} for ${whole(series[1].records)}`,
    rate(steadyRate(series, 'wallS')),
    rate(steadyRate(series, 'cpuS')),
    megabytes(long.peakMb),
  ];
}

export const peers: Part<Case, PeerRow> = {
  name: 'peers',
  summary: 'Flink and Bytewax; needs a JDK, Maven and Python',
  cases: [...JOBS, 'q1', 'q5', 'q8'],
  optional: true,
  prepare(name, { scale }) {
    flink(name);
    if (isJob(name)) bytewax(name);
    return [...flinkInputs(name, scale), ...(isJob(name) ? bytewaxInputs(scale) : [])];
  },
  measure,
  header: ['job', 'engine', 'start-up', 'whole run', 'steady records a second', 'per CPU-second', 'peak memory'],
  lines: (name, row) => Object.entries(row).map(([engine, series], i) => [i ? '' : name, engine, ...cells(series)]),
};
