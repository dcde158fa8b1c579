import { sequential, shardline } from '../harness/contenders.js';
import { typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { race } from '../harness/race.js';
import { readings } from '../inputs/readings.js';
import { megabytes, ratio, whole } from '../report/format.js';

type Size = { keys: number; records: number; samples: Usage[] };
type Row = { few: Size; many: Size };

const RECORDS = 2_000_000;
const FEW_KEYS = 10_000;
const MANY_KEYS = 1_000_000;

const scaled = (keys: number, scale: number) => Math.ceil(keys * scale);
const inputOf = (keys: number, scale: number) => readings(RECORDS * scale, scaled(keys, scale));
const nsPerRecord = (size: Size) => (typical(size.samples).cpuS * 1e9) / size.records;
const growth = ({ few, many }: Row) => nsPerRecord(many) / nsPerRecord(few);
const cells = (size: Size) => [
  whole(size.keys),
  `${whole(nsPerRecord(size))} ns`,
  megabytes(typical(size.samples).peakMb),
];

export const keys: Part<'windows' | 'timers' | 'state', Row> = {
  name: 'keys',
  summary: 'cost per record at 1,000,000 keys against 10,000',
  cases: ['windows', 'timers', 'state'],
  prepare: (_, { scale }) => [inputOf(FEW_KEYS, scale), inputOf(MANY_KEYS, scale)],
  measure(name, { rounds, scale }) {
    const pipeline = `keys/${name}`;
    const at = (count: number): Size => {
      const input = inputOf(count, scale);
      const contenders = { sequential: sequential(pipeline), shardline: shardline(pipeline) };
      const samples = race(name, input, contenders, { rounds, once: 'sequential' });
      return { keys: scaled(count, scale), records: input.count, samples: samples.shardline };
    };
    return { few: at(FEW_KEYS), many: at(MANY_KEYS) };
  },
  header: ['held per key', 'keys', 'CPU per record', 'peak memory', 'growth of CPU per record'],
  lines: (name, row) => [
    [name, ...cells(row.few)],
    ['', ...cells(row.many), ratio(growth(row))],
  ],
};
