import type { Random } from '../../examples/random.js';
import { drawAggregate } from './draw-aggregate.js';
import { type Drawn, json, KEYS, keyed, maybe, ms, risky } from './draw-parts.js';

/** An expression that makes a record from `r`, and a true `forwards` for it. */
function reshape(random: Random, v: string): { record: string; forwards: string[] } {
  const [record, kept] = random.pick<[string, string[]]>([
    [`({ ...r, v: ${v} })`, ['a', 'b']],
    [`({ a: r?.a, b: r?.b, v: ${v} })`, ['a', 'b']],
    [`({ a: r?.a, b: r?.b, v: ${v}, x: exotic(digest(r)) })`, ['a', 'b']],
    [`({ a: r?.a, b: digest(r) % 4, v: ${v} })`, ['a']],
    [`({ a: r?.b, b: r?.a, v: ${v} })`, []],
    [`({ v: ${v}, b: r?.b, a: [new Date(1), 1, 1n, NaN, -0, 0, undefined, new Set()][digest(r) % 8] })`, ['b']],
  ]);
  return { record, forwards: kept.filter(() => random.chance(0.8)) };
}

const ttl = (random: Random) => maybe(random, 0.35, `ttl: ${ms(random, 1, 8, 30)}, `);

function pairing(random: Random): string {
  const on = random.pick([
    "'a'",
    "'a'",
    "'b'",
    "['a', 'b']",
    "{ left: 'a', right: 'b' }",
    "{ left: ['a', 'b'], right: ['b', 'a'] }",
  ]);
  // Where it names the fields that it reads, an outer join leaves the rest undecoded.
  const read = random.pick(['l, r', 'l?.v, r?.t']);
  return `on: ${on}, combine: (l, r) => ${risky(random, `({ a: l?.a, b: r?.b, v: digest(${read}) })`, read)}`;
}

export const STEPS: Record<string, (random: Random) => Drawn> = {
  map(random) {
    if (random.chance(0.08)) return { args: "(r) => [r, r, r, null, undefined, 'text', 5, [r]][digest(r) % 8]" };
    const { record, forwards } = reshape(random, 'digest(r)');
    return { args: `(r) => ${risky(random, record)}, { forwards: ${json(forwards)} }` };
  },

  flatMap(random) {
    const { record, forwards } = reshape(random, 'digest(r, i)');
    const fn = random.chance(0.5)
      ? `(r) => Array.from({ length: digest(r) % 4 }, (_, i) => ${risky(random, record)})`
      : `function* (r) { for (let i = 0; i < digest(r) % 4; i++) yield ${risky(random, record, 'r, i')}; }`;
    return { args: `${fn}, { forwards: ${json(forwards)} }`, growth: 1.5 };
  },

  filter: (random) => ({ args: `(r) => ${risky(random, `digest(r) % ${random.int(2, 6)} > 0`)}` }),

  mapAsync(random) {
    const { record, forwards } = reshape(random, 'digest(r)');
    const options = `{ concurrency: ${random.int(1, 5)}, forwards: ${json(forwards)} }`;
    return {
      args: `async (r) => { for (let i = digest(r) % 9; i > 0; i--) await 0; return ${risky(random, record)}; }, ${options}`,
    };
  },

  route(random) {
    const names = random.chance(0.2) ? "['x', 'y', 'x', 'y', 'nowhere']" : "['x', 'y', 'y', 'x', 'y']";
    return { args: `(r) => ${risky(random, `${names}[digest(r) % 5]`)}, ['x', 'y']`, ports: ['x', 'y'], growth: 0.5 };
  },

  union: (random) => ({ args: '', arity: random.pick([2, 2, 3]) }),

  scan(random) {
    const { key, isGlobal, option } = keyed(random);
    const { record, forwards } = reshape(random, 'digest(s, r)');
    const body = random.pick([
      `init: () => 0, step: (s, r) => [digest(s, r), ${risky(random, record)}]`,
      `init: () => new Map(), step: (s, r) => [s.set(digest(r) % 3, exotic(digest(s))), ${risky(random, record)}]`,
      // These name the fields that they read, so only those need to travel.
      'init: () => 0, step: (s, r) => [digest(s, r.v), { a: r.a, b: r.b, v: digest(s, r.v, r.x) }]',
      'init: () => ({ v: 0 }), step: (s, { a, b, v }) => [Object.assign(s, { a, b, v: digest(s.v, v) }), s]',
    ]);
    const keyedBy = key.every((field) => forwards.includes(field)) ? key : undefined;
    return { args: `{ ${option}${ttl(random)}forwards: ${json(forwards)}, ${body} }`, isGlobal, keyedBy };
  },

  process(random) {
    const { key, isGlobal, option } = keyed(random);
    const hasTimers = random.chance(0.75);
    const emit = 'c.emit({ a: digest(c.state) % 3, b: c.time % 2, ...c.key, v: digest(c.state, c.time) });';
    const some = (...statements: string[]) => statements.filter(() => random.chance(0.6)).join(' ');
    const onRecord = [
      'const d = digest(c.state, r); c.state.seen = [c.state.seen.at(-1), exotic(d)];',
      some(`if (d % 3 > 0) ${emit}`, `if (d % 4 === 0) ${emit}`),
      hasTimers
        ? `c.setTimer(${random.pick(['c.time + d % 20', 'c.time + d % 20 - 8', 'c.time - c.time % 10 + 10'])});`
        : '',
      hasTimers ? some('c.clearTimer(c.time + d % 5);') : '',
      some(`${risky(random, 'd')};`, 'if (d % 11 === 0) c.clear();', `if (d % 5 === 0) ${emit}`),
    ];
    const onTimer = [
      `const d = digest(c.state, time); c.state.fired += 1; ${emit}`,
      // The count in the state ends a chain of timers that never leaves the past.
      some('if (d % 2 && c.state.fired < 6) c.setTimer(time + d % 13 - 3);', `${risky(random, 'd', 'd')};`),
      some('if (d % 7 === 0) c.clear();'),
    ];
    const forwards = key.filter(() => random.chance(0.8));
    const functions = `onRecord(r, c) { ${onRecord.join(' ')} }${hasTimers ? `, onTimer(time, c) { ${onTimer.join(' ')} }` : ''}`;
    // A key is a normal form (-0 is 0, missing is null), which `forwards` treats as unchanged.
    const args = `{ ${option}${ttl(random)}forwards: ${json(forwards)}, init: () => ({ seen: [], fired: 0 }), ${functions} }`;
    return { args, isGlobal, keyedBy: key, growth: 2 };
  },

  aggregate: drawAggregate,

  distinct(random) {
    const key = random.pick([...KEYS, ['v'], ['a', 'v']]);
    return {
      args: `{ ${maybe(random, 0.7, `ttl: ${ms(random, 1, 8, 30)}, `)}partitionBy: ${json(key)} }`,
      keyedBy: key,
    };
  },

  batch(random) {
    const [size, time] = [`size: ${random.int(1, 5)}`, `time: ${ms(random, 1, 7, 20)}`];
    return { args: `{ ${random.pick([size, time, `${size}, ${time}`])} }`, isGlobal: true, growth: 0.5 };
  },

  join(random) {
    const between = random.pick([
      [0, 8],
      [-3, 10],
      [-9, -2],
      [4, 12],
      [0, 0],
    ]);
    const range = random.chance(0.5) ? `within: ${ms(random, 0, 3, 10)}` : `between: ${json(between)}`;
    const type = maybe(random, 0.65, `type: '${random.pick(['left', 'right', 'full'])}', `);
    const args = `{ ${type}${range}, ${pairing(random)} }`;
    return { args, arity: 2, hasLate: true, needsTime: true, growth: 6 };
  },

  lookup: (random) => ({ args: `{ ${ttl(random)}${pairing(random)} }`, arity: 2, hasLate: true, needsTime: true }),

  reorder(random) {
    const { key, isGlobal, option } = keyed(random);
    return { args: `{ ${option}}`, isGlobal, keyedBy: key, hasLate: true, needsTime: true };
  },

  match(random) {
    const { key, isGlobal, option } = keyed(random);
    const read = random.pick(['r', 'r?.v']);
    const stages = Array.from({ length: random.pick([1, 2, 2, 3]) }, (_, at) => {
      const where = risky(random, `digest(${read}, ${at}) % ${random.int(2, 5)} > 0`, read);
      return `{ as: '${['x', 'y', 'z'][at]}', where: (r) => ${where}${maybe(random, 0.25, ', times: 2')} }`;
    });
    const args = `{ ${option}${maybe(random, 0.3, 'strict: true, ')}within: ${ms(random, 0, 10, 40, 200)}, pattern: [${stages}] }`;
    return { args, isGlobal, keyedBy: key, hasLate: true, needsTime: true, growth: 0.5 };
  },

  sink: () => ({ args: '', ports: [], isGlobal: true }),

  // What it was called with shows in its dead letters.
  forEach: () => ({ args: '(r, n) => unless(digest(r) % 6 === 0, [r, n]), { retries: 0 }', ports: [], isGlobal: true }),
};
