import { loop, shardline } from '../harness/contenders.js';
import { pairedRatio, typical, type Usage } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { type Contender, race } from '../harness/race.js';
import { logs } from '../inputs/logs.js';
import { visits } from '../inputs/visits.js';
import { megabytes, ratio, seconds, whole } from '../report/format.js';

const INPUTS = { flat: (scale: number) => logs(2e6 * scale), nested: (scale: number) => visits(1e6 * scale) };

type Name = keyof typeof INPUTS;

/** `emulate` takes the options of `run`. */
function emulated(job: Name): Contender {
  return (paths) => {
    const [node, cli, _run, ...options] = shardline(`jobs/${job}`)(paths);
    return [node, cli, 'emulate', ...options];
  };
}

export const emulate: Part<Name, { records: number; loop: Usage[]; emulate: Usage[] }> = {
  name: 'emulate',
  summary: 'the whole emulator over a file, services included, beside a hand-written one-thread loop',
  cases: Object.keys(INPUTS) as Name[],
  prepare: (name, { scale }) => [INPUTS[name](scale)],
  measure(name, settings) {
    const input = INPUTS[name](settings.scale);
    return { records: input.count, ...race(name, input, { loop: loop(name), emulate: emulated(name) }, settings) };
  },
  header: ['job', 'records', "the loop's CPU", 'wall time', 'CPU time', 'peak memory', "CPU ÷ the loop's"],
  lines(name, row) {
    const { wallS, cpuS, peakMb } = typical(row.emulate);
    const times = [typical(row.loop).cpuS, wallS, cpuS].map((it) => seconds(it));
    return [[name, whole(row.records), ...times, megabytes(peakMb), ratio(pairedRatio(row.emulate, row.loop, 'cpuS'))]];
  },
};
