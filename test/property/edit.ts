import { Random } from '../../examples/random.js';
import type { Case, Node } from './case.js';

const SPARE_FIELDS = [
  "a.sum('v')",
  'a.count()',
  "a.first('b')",
  'a.fold({ init: () => 0, add: (n, r) => digest(n, r) })',
];
const TIDY =
  "(r) => Object.fromEntries(Object.entries(r).filter(([name]) => !name.startsWith('spare')).sort(([a], [b]) => (a < b ? -1 : 1)))";

/**
 * The case as a developer might have left it on another day. Each version has its aggregates' fields in another order,
 * with other spare ones among them, and perhaps a step in front. A step after each aggregate sorts the row and takes
 * the spare fields out, so every version has the same output, and so must any mix of them.
 */
export function edited(testCase: Case, version: number): Case {
  const random = new Random(testCase.seed * 100 + version);
  const aggregates = testCase.nodes.filter(({ kind }) => kind === 'aggregate').map(({ name }) => name);
  const stateless = (name: string, kind: string, input: string, args: string): Node => ({
    name,
    kind,
    inputs: [input],
    args,
    outputs: [name],
    config: {},
  });
  const nodes = testCase.nodes.flatMap((drawn) => {
    const node = { ...drawn, inputs: drawn.inputs.map((it) => (aggregates.includes(it) ? `${it}_row` : it)) };
    if (node.kind !== 'aggregate') return [node];
    const front = random.chance(0.5) ? [stateless(`${node.name}_all`, 'filter', node.inputs[0], '() => true')] : [];
    return [
      ...front,
      { ...node, inputs: front[0]?.outputs ?? node.inputs, args: withOtherFields(node.args, random) },
      stateless(`${node.name}_row`, 'map', node.name, TIDY),
    ];
  });
  return { ...testCase, nodes };
}

function withOtherFields(args: string, random: Random): string {
  const [before, declared] = args.slice(0, -' }'.length).split('fields: (a) => ');
  // The dead letter of a row that cannot be finished shows the fields before the one that threw.
  const fields = declared.replace(/result: \(r\) => unless\([^,]*, r\)/, 'result: (r) => r');
  const spares = SPARE_FIELDS.flatMap((field, at) => (random.chance(0.4) ? `spare${at}: ${field}` : []));
  // When two fields refuse one record, its dead letter names the first. So those that can refuse keep their order.
  const salt = random.int(0, 999);
  const rank = `([name]) => /^(max|tenths|f)$/.test(name) ? ${salt} : digest(${salt}, name, name.length)`;
  const entries = `Object.entries({ ...${fields}, ${spares.join(', ')} })`;
  return `${before}fields: (a) => Object.fromEntries(${entries}.sort((x, y) => (${rank})(x) - (${rank})(y))) }`;
}
