import type { Input } from '../harness/cache.js';
import { loop, shardline, withSources } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { type Contender, race, recordsIn } from '../harness/race.js';
import { csvLogs, dealtLogs, gzipLogs, textLogs } from '../inputs/log-files.js';
import { logs } from '../inputs/logs.js';
import { metrics } from '../inputs/metrics.js';
import { visits } from '../inputs/visits.js';
import * as sql from '../jobs/queries.js';
import { duckdb, type Query } from '../peers/duckdb.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

interface Job {
  inputs(scale: number): Input | Input[];
  /** In bench/jobs, if it does not have the job's name. */
  pipeline?: string;
  sources?: string[];
  /** DuckDB cannot run a JavaScript schema. */
  query?: Query;
}

const JOBS = {
  flat: { inputs: (scale) => logs(2e6 * scale), query: sql.flat },
  gzip: { inputs: (scale) => gzipLogs(2e6 * scale), pipeline: 'flat', query: sql.flat },
  csv: { inputs: (scale) => csvLogs(2e6 * scale), query: sql.csv },
  text: { inputs: (scale) => textLogs(2e6 * scale), query: sql.text },
  nested: { inputs: (scale) => visits(1e6 * scale), query: sql.nested },
  schema: { inputs: (scale) => logs(2e6 * scale) },
  spread: { inputs: (scale) => logs(2e6 * scale), query: sql.spread },
  sources: { inputs: (scale) => dealtLogs(2e6 * scale), sources: ['even', 'odd'], query: sql.flat },
  filtered: { inputs: (scale) => metrics(25e4 * scale), query: sql.filtered },
} satisfies Record<string, Job>;

type Name = keyof typeof JOBS;

export interface InputRow {
  records: number;
  loop: Usage[];
  shardline: Usage[];
  duckdb?: Usage[];
}

export const inputs: Part<Name, InputRow> = {
  name: 'inputs',
  summary: 'each kind of input, beside a hand-written one-thread loop and DuckDB',
  cases: Object.keys(JOBS) as Name[],
  prepare: (name, { scale }) => [JOBS[name].inputs(scale)].flat(),
  measure(name, { scale, rounds }) {
    const { inputs, pipeline = name, sources, query }: Job = JOBS[name];
    const files = [inputs(scale)].flat();
    const plain = shardline(`jobs/${pipeline}`);
    const contenders: Record<string, Contender> = {
      loop: loop(name),
      shardline: sources ? withSources(plain, sources) : plain,
      ...(query && { duckdb: duckdb(query) }),
    };
    const samples = race(name, files, contenders, { rounds, unordered: 'duckdb' });
    return { records: recordsIn(files), loop: samples.loop, shardline: samples.shardline, duckdb: samples.duckdb };
  },
  header: ['job', 'records', 'loop', 'DuckDB', 'Shardline', 'its CPU', 'its memory', '÷ loop', '÷ DuckDB'],
  lines(name, { records, loop, shardline, duckdb }) {
    const { wallS, cpuS, peakMb } = typical(shardline);
    const others = [loop, duckdb];
    const times = others.map((other) => (other ? seconds(typical(other).wallS) : ''));
    const ratios = others.map((other) => (other ? ratio(pairedRatio(shardline, other, 'wallS')) : ''));
    return [[name, whole(records), ...times, seconds(wallS), seconds(cpuS), megabytes(peakMb), ...ratios]];
  },
};
