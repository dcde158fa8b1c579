import { expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { seeds } from '../property/compare.js';
import { planned } from './planned.js';

const NAMES = ['a', 'b', 'c'];
const ODD_NAMES = ['length', 'constructor', '0'];
const LEAVES = [0, 1, '', ' x', true, null, [], [{ a: 1, b: 2 }], {}];

function drawValue(random: Random, depth: number): unknown {
  if (depth > 3 || random.chance(depth * 0.15)) return structuredClone(random.pick(LEAVES));
  const names = [...NAMES, random.pick(['unread', ...ODD_NAMES])].filter(() => random.chance(0.85));
  if (random.chance(0.5)) names.reverse();
  return Object.fromEntries(names.map((name) => [name, drawValue(random, depth + 1)]));
}

/** A function of `e` that puts what it sees in `out`. In the templates, P is a part of the record and X any expression. */
function drawFunction(random: Random): string {
  const variables: string[] = [];
  const name = () => random.pick(random.chance(0.93) ? NAMES : ODD_NAMES);
  const field = (key = name()) => random.pick(key === '0' ? ['[0]', "?.['0']"] : [`.${key}`, `?.${key}`, `['${key}']`]);
  const part = (): string => {
    if (random.chance(0.35)) return part() + field();
    if (random.chance(0.15)) return fill(random.pick(['(P ?? P)', '(P || {})', '(P && P)', '(P ? P : P)', '(P)']));
    return variables.length > 0 && random.chance(0.6) ? random.pick(variables) : `e${field(random.pick(NAMES))}`;
  };
  const target = () => `(${part()}).${random.pick(NAMES)}`;
  const pattern = (declared: string[], depth = 0): string => {
    const fresh = () => declared[declared.push(`v${variables.length + declared.length}`) - 1];
    if (depth > 0 && (depth > 2 || random.chance(0.6))) return random.chance(0.95) ? fresh() : `[${fresh()}]`;
    const member = () => `${name()}: ${pattern(declared, depth + 1)}${random.pick(['', '', ' = {}'])}`;
    const members = Array.from({ length: random.int(0, 2) }, member);
    return `{ ${[...members, ...(random.chance(0.1) ? [`...${fresh()}`] : [])].join(', ')} }`;
  };
  const expression = () =>
    random.pick([
      ...['P', 'P', 'P', '!P', 'typeof P', 'P == null', 'undefined !== P', 'P === void 0', 'P && 1', '(P ? 1 : 2)'],
      ...['P === P', "'a' in P", '{ ...P }', 'Object.keys(P)', 'P.trim?.()', "P.hasOwnProperty('b')", 'P + 1'],
      ...["P['ab'[1]]", '(() => P)()', '(0, P)', '(P?.valueOf)()', '(P).valueOf``', 'Array.isArray(P)'],
    ]);
  const fill = (template: string): string =>
    template.replace(/\b[PTX]\b/g, (hole) => (hole === 'P' ? part() : hole === 'T' ? target() : fill(expression())));
  const declaration = () => {
    const declared: string[] = [];
    const isAlias = random.chance(0.5);
    const value = !isAlias && random.chance(0.3) ? 'e' : part();
    const text = `${random.pick(['const', 'let', 'var'])} ${pattern(declared, isAlias ? 3 : 0)} = ${value}`;
    variables.push(...declared);
    return text;
  };
  const statement = () => {
    if (random.chance(0.3)) return declaration();
    if (random.chance(0.8)) return fill(random.pick(['out.push(X)', 'out.push(X)', 'if (P) out.push(X)']));
    const change = ['T = P', 'T ??= 1', 'T++', 'delete T', '[T] = [P]', 'for (const k in P) out.push(k)'];
    return fill(random.pick([...change, ...variables.map((variable) => `${variable} = P`)]));
  };
  // A change to what `constructor` leads to would outlast the test.
  const body = Array.from({ length: random.int(1, 5) }, statement).join(';\n');
  const isChanging = /delete|\+\+|\)\.\w(\]| \?*=)/.test(body);
  return `(e) => { const out = [];\n${isChanging ? body.replaceAll('constructor', 'c') : body};\nreturn out; }`;
}

/** What `ProjectionPlan.paths` promises, written without the engine. */
function project(value: unknown, paths: string[][]): unknown {
  const isPlain = typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isPlain || paths.some((path) => path.length === 0)) return value;
  const below = (name: string) => paths.filter((path) => path[0] === name).map((path) => path.slice(1));
  return Object.fromEntries(paths.map(([name]) => [name, project((value as never)[name], below(name))]));
}

function outcome(fn: (record: unknown) => unknown, record: unknown): string {
  try {
    return JSON.stringify(fn(record), (_, value) => (value === undefined ? '(undefined)' : value));
  } catch (error) {
    return String(error);
  }
}

test('a function gives the same result or error for a projected record as for the whole one', () => {
  const records = Array.from({ length: 200 }, (_, seed) => JSON.stringify(drawValue(new Random(seed), 0)));
  const all = seeds(400);
  let nested = 0;
  for (const seed of all) {
    const random = new Random(seed);
    const source = drawFunction(random);
    // Two copies, because V8 words some errors differently once a function has run a few times.
    const [fn, copy] = [1, 2].map((number) => new Function(`'use strict'; return ${source} // ${number}`)());
    const plan = planned((s) => s.map('m', fn).sink('out'), '', { target: 'threads', trustHelpers: true });
    const paths = plan.sources[0].projection?.paths;
    if (!paths) continue;
    if (paths.some((path) => path.length > 1)) nested++;
    for (let n = 0; n < 12; n++) {
      const json = random.pick(records);
      const [whole, projected] = [outcome(fn, JSON.parse(json)), outcome(copy, project(JSON.parse(json), paths))];
      if (projected !== whole) expect(projected, `seed ${seed}: ${source}\non ${json}`).toBe(whole);
    }
  }
  expect(nested).toBeGreaterThanOrEqual(Math.floor(all.length / 4));
});
