import { Random } from '../../examples/random.js';
import type { Case, Node } from './case.js';
import { drawLines } from './draw-lines.js';
import { json, maybe, risky } from './draw-parts.js';

function drawTable(random: Random, key: string[]): string {
  const reading = random.pick([
    ...['', '', ''],
    `parse: (r) => ${risky(random, '({ ...r, x: exotic(digest(r)) })')}, `,
    'unpack: (r) => [r, { ...r, a: r?.b, v: digest(r) }].slice(digest(r) % 3), ',
  ]);
  const deleted = maybe(random, 0.6, `deleted: (r) => ${risky(random, 'r.v % 4 === 0')}, `);
  return `{ ${reading}${deleted}${maybe(random, 0.5, 'snapshots: true, ')}key: ${json(key)} }`;
}

function drawEnrich(random: Random, key: string[]): string {
  const on = random.pick(key.length === 1 ? [['a'], ['b']] : [key, key.toReversed()]);
  // Where it names the fields that it reads, only those travel.
  const read = random.pick(['r', 'r?.v']);
  const combine = `(r, found) => ${risky(random, `({ a: r?.a, b: r?.b, v: digest(${read}, found) })`, read)}`;
  const forwards = ['a', 'b'].filter(() => random.chance(0.8));
  return `{ ${maybe(random, 0.5, `on: ${json(on)}, `)}forwards: ${json(forwards)}, combine: ${combine} }`;
}

/** Some cases get a table, and one or two steps that read it, each put into one of their streams. */
export function withTables(testCase: Case, maxParallelism: number): Case {
  const random = new Random(testCase.seed ^ 0x7ab1e);
  if (!random.chance(0.3)) return testCase;
  const key = random.pick([['a'], ['a'], ['b'], ['a', 'b']]);
  const table: Node = {
    name: 'table',
    kind: 'table',
    inputs: [],
    args: drawTable(random, key),
    outputs: [],
    config: {},
  };
  let nodes = [table, ...testCase.nodes];
  const mayCut = nodes.every(({ config }) => !config.colocate);
  for (let count = random.int(1, 2); count > 0; count--) {
    const before = random.pick(nodes.filter(({ outputs }) => outputs.length > 0));
    const [name, stream] = [`enrich${count}`, random.pick(before.outputs)];
    const cut =
      mayCut && random.chance(0.3) ? { starts_segment: true, parallelism: random.int(1, maxParallelism) } : {};
    const args = drawEnrich(random, key);
    const enrich: Node = { name, kind: 'enrich', inputs: [stream, table.name], args, outputs: [name], config: cut };
    nodes = nodes.flatMap((node) =>
      node === before ? [node, enrich] : { ...node, inputs: node.inputs.map((it) => (it === stream ? name : it)) },
    );
  }
  return { ...testCase, nodes, lines: { ...testCase.lines, [table.name]: drawLines(random, 0) } };
}
