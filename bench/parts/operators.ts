import type { Input } from '../harness/cache.js';
import { loop, shardline, withSources } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race, recordsIn } from '../harness/race.js';
import { attempts } from '../inputs/attempts.js';
import { merchants } from '../inputs/merchants.js';
import { ordersAndPayments } from '../inputs/orders.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

/** Its pipeline is in bench/jobs and its loop in bench/loops, under its name. */
interface Job {
  inputs(scale: number): Input[];
  /** The source of each input. */
  sources: string[];
}

const JOBS = {
  match: { inputs: (scale) => [attempts(2e6 * scale)], sources: ['attempts'] },
  'outer-join': { inputs: (scale) => ordersAndPayments(2e6 * scale), sources: ['orders', 'payments'] },
  enrich: { inputs: (scale) => [attempts(2e6 * scale), merchants], sources: ['attempts', 'merchants'] },
} satisfies Record<string, Job>;

type Name = keyof typeof JOBS;

interface Row {
  records: number;
  loop: Usage[];
  shardline: Usage[];
}

export const operators: Part<Name, Row> = {
  name: 'operators',
  summary: 'patterns, joins and tables, each beside a hand-written one-thread loop',
  cases: Object.keys(JOBS) as Name[],
  prepare: (name, { scale }) => JOBS[name].inputs(scale),
  measure(name, { scale, rounds }) {
    const { inputs, sources } = JOBS[name];
    const files = inputs(scale);
    const contenders = { loop: loop(name), shardline: withSources(shardline(`jobs/${name}`), sources) };
    return { records: recordsIn(files), ...race(name, files, contenders, { rounds }) };
  },
  header: ['job', 'records', 'loop', 'Shardline', 'its CPU', 'its memory', '÷ loop'],
  lines(name, { records, loop, shardline }) {
    const { wallS, cpuS, peakMb } = typical(shardline);
    const times = [typical(loop).wallS, wallS, cpuS].map((time) => seconds(time));
    return [[name, whole(records), ...times, megabytes(peakMb), ratio(pairedRatio(shardline, loop, 'wallS'))]];
  },
};
