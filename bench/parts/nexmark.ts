import { sequential, shardline } from '../harness/contenders.js';
import { typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { nexmarkInput } from '../nexmark/events.js';
import { megabytes, rate, seconds } from '../report/format.js';

const QUERIES = {
  q1: 'currency conversion',
  q2: 'selection',
  q3: 'local item suggestion',
  q5: 'hot items',
  q7: 'highest bid',
  q8: 'monitor new users',
  q11: 'user sessions',
};

type Query = keyof typeof QUERIES;

export const nexmark: Part<Query, { records: number; sequential: Usage[]; shardline: Usage[] }> = {
  name: 'nexmark',
  summary: 'seven Nexmark queries',
  cases: Object.keys(QUERIES) as Query[],
  prepare: (_, { scale }) => [nexmarkInput(scale)],
  measure(query, { rounds, scale }) {
    const input = nexmarkInput(scale);
    const contenders = { sequential: sequential(`nexmark/${query}`), shardline: shardline(`nexmark/${query}`) };
    return { records: input.count, ...race(query, input, contenders, { rounds, once: 'sequential' }) };
  },
  header: ['query', 'events a second', 'wall time', 'CPU time', 'peak memory', 'wall time of `--sequential`'],
  lines(query, row) {
    const { wallS, cpuS, peakMb } = typical(row.shardline);
    const cost = [seconds(wallS), seconds(cpuS), megabytes(peakMb), seconds(typical(row.sequential).wallS)];
    return [[`${query} ${QUERIES[query]}`, rate(row.records / wallS), ...cost]];
  },
};
