import * as shardline from 'shardline';

/** One call of the pipeline API, as text. */
export interface Node {
  name: string;
  kind: string;
  /** The streams that it reads, like `s1` or `s2.late`. */
  inputs: string[];
  /** The call's arguments after the name and the other streams. */
  args: string;
  /** Its streams that must reach a sink. */
  outputs: string[];
  /** Set when each output carries these key fields of the record or window that it came from. */
  keyedBy?: string[];
  /** Its entry under `steps_config`. */
  config: Record<string, unknown>;
}

/** A pipeline with its config and input. Plain data, so that it can be printed and shrunk. */
export interface Case {
  seed: number;
  nodes: Node[];
  /** JSON Lines by source name, some of them bad. */
  lines: Record<string, string[]>;
  /** The config's `pipeline` section, without `segments`. */
  settings: Record<string, unknown>;
  batchSize: number;
}

/** `digest` tells apart whatever a careless hop might confuse: types, -0, holes and the order of fields. */
const PRELUDE = `const show = (x) =>
  x instanceof Date ? 'date' + x.getTime()
  : x instanceof Map ? 'map' + show([...x])
  : x instanceof Set ? 'set' + show([...x])
  : x instanceof Uint8Array ? 'bytes' + x.join()
  : typeof x === 'object' && x !== null ? Array.isArray(x) + '(' + Object.entries(x).map(([k, v]) => k + ':' + show(v)) + ')'
  : Object.is(x, -0) ? '-0' : typeof x + String(x);
const digest = (...xs) => [...show(xs)].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 1009, 7);
const exotic = (v) => [new Date(v), 10n ** 20n + BigInt(v), new Map([[v, undefined], ['k', { v }]]), new Set([v, 'é']),
  new Uint8Array([v % 256, 0]), undefined, NaN, -0, -Infinity, [undefined, null], '\\ud800\\n'][v % 11];
const unless = (bad, value) => { if (bad) throw new Error('refused ' + digest(value)); return value; };`;

const IMPORTS = Object.keys(shardline).join(', ');

/** The nodes, then a sink for each stream that nothing reads. */
export function nodesWithSinks({ nodes }: Case): Node[] {
  const read = new Set(nodes.flatMap((node) => node.inputs));
  const open = nodes.flatMap((node) => node.outputs).filter((stream) => !read.has(stream));
  const sinkOf = (stream: string) => ({ name: `out_${stream.replace('.', '_')}`, inputs: [stream] });
  return [...nodes, ...open.map((stream) => ({ ...sinkOf(stream), kind: 'sink', args: '', outputs: [], config: {} }))];
}

export function stepsText(testCase: Case): string {
  const statements = nodesWithSinks(testCase).map(({ name, kind, inputs, args }) => {
    const [receiver = 'pipeline', ...others] = inputs;
    return `const ${name} = ${receiver}.${kind}(${[`'${name}'`, ...others, args].filter(Boolean).join(', ')});`;
  });
  return ["const pipeline = new Pipeline('random');", ...statements].join('\n');
}

/** The text of a JavaScript module, for runners that load a file. */
export function moduleText(testCase: Case): string {
  return `import { ${IMPORTS} } from 'shardline';\n${PRELUDE}\n${stepsText(testCase)}\nexport default pipeline;\n`;
}

export function pipelineOf(testCase: Case): shardline.Pipeline {
  return new Function(`{ ${IMPORTS} }`, `${PRELUDE}\n${stepsText(testCase)}\nreturn pipeline;`)(shardline);
}

/** The config as an object. As JSON it is also a valid YAML file. */
export function configOf({ nodes, settings }: Case): object {
  const entries = nodes.filter((node) => Object.keys(node.config).length > 0).map((node) => [node.name, node.config]);
  const segments = entries.length > 0 ? { segments: [{ steps_config: Object.fromEntries(entries) }] } : {};
  return { pipeline: { ...settings, ...segments } };
}

export function describeCase(testCase: Case): string {
  const inputs = Object.entries(testCase.lines).map(([source, lines]) => `${source}:\n  ${lines.join('\n  ')}`);
  const config = `config ${JSON.stringify(configOf(testCase))}, batch size ${testCase.batchSize}`;
  return [`seed ${testCase.seed}`, stepsText(testCase), config, ...inputs].join('\n');
}
