import { Random } from '../../examples/random.js';
import type { Case, Node } from './case.js';
import { drawLines } from './draw-lines.js';
import { drawSource } from './draw-source.js';
import { STEPS } from './draw-step.js';
import { withTables } from './draw-tables.js';

export interface DrawOptions {
  /** Step kinds to leave out. */
  without?: readonly string[];
  /** The `on_error` policies to draw from. */
  policies?: readonly string[];
  maxSteps?: number;
  maxSources?: number;
  maxParallelism?: number;
}

interface DrawnStream {
  name: string;
  isTimed: boolean;
  /** About how many records it carries for each input line. */
  weight: number;
}

const MAX_WEIGHT = 16;
/** Kinds drawn more often than the rest. */
const FAVOURED = ['scan', 'process', 'aggregate', 'aggregate'];

/** A random valid pipeline, with its config and input. The same seed and options give the same case. */
export function drawCase(seed: number, options: DrawOptions = {}): Case {
  const { without = [], maxSteps = 10, maxSources = 3, maxParallelism = 5 } = options;
  const { policies = ['dead_letter', 'dead_letter', 'dead_letter', 'skip', 'skip', 'fail'] } = options;
  const random = new Random(seed);
  const kinds = [...Object.keys(STEPS), ...FAVOURED].filter((kind) => !without.includes(kind));
  const nodes: Node[] = [];
  const streams: DrawnStream[] = [];
  const lines: Case['lines'] = {};
  const policy = (share: number) => (random.chance(share) ? { on_error: random.pick(policies) } : {});
  const lanes = (share: number) => (random.chance(share) ? { parallelism: random.int(1, maxParallelism) } : {});

  const startMs = random.pick([0, -60, Date.UTC(2026, 0, 1)]);
  for (let count = Math.min(maxSources, random.pick([1, 1, 1, 2, 2, 3])); count > 0; count--) {
    const [name, isTimed] = [`in${nodes.length}`, random.chance(0.92)];
    nodes.push({
      name,
      kind: 'source',
      inputs: [],
      args: drawSource(random, isTimed),
      outputs: [name],
      config: policy(0.1),
    });
    streams.push({ name, isTimed, weight: 1 });
    lines[name] = drawLines(random, startMs + random.pick([0, 0, 40]));
  }

  const cutShare = random.pick([0, 0.2, 0.7]);
  for (const total = nodes.length + random.int(1, maxSteps); nodes.length < total; ) {
    const [name, kind] = [`s${nodes.length}`, random.pick(kinds)];
    const { args, ports = [''], arity = 1, growth = 1, hasLate, needsTime, isGlobal, keyedBy } = STEPS[kind](random);
    const inputs = Array.from({ length: arity }, (_, slot) =>
      slot === 0 && random.chance(0.6) ? streams[streams.length - 1] : random.pick(streams),
    );
    const isTimed = inputs.every((input) => input.isTimed);
    const weight = growth * inputs.reduce((sum, input) => sum + input.weight, 0);
    if ((needsTime && !isTimed) || weight > MAX_WEIGHT) continue;

    const outputs = ports.map((port) => (port ? `${name}.${port}` : name));
    if (hasLate && random.chance(0.35)) outputs.unshift(`${name}.late`);
    const cut = random.chance(cutShare) ? { starts_segment: true, ...(isGlobal ? {} : lanes(0.7)) } : {};
    // Drawn only without cuts, which it could contradict.
    const tag =
      cutShare === 0 && kind !== 'sink' && random.chance(0.15) ? { colocate: random.pick(['p', 'p', 'q']) } : {};
    const config = { ...cut, ...tag, ...(kind === 'sink' ? {} : policy(0.15)) };
    nodes.push({ name, kind, inputs: inputs.map((input) => input.name), args, outputs, keyedBy, config });
    streams.push(...outputs.map((output) => ({ name: output, isTimed, weight })));
  }

  const parallelism = random.chance(0.08) ? 1 : random.int(2, maxParallelism);
  const drawn = {
    seed,
    nodes,
    lines,
    settings: { parallelism, ...policy(0.25) },
    batchSize: random.pick([1, 2, 3, 7, 20, 1000]),
  };
  return without.includes('enrich') ? drawn : withTables(drawn, maxParallelism);
}
