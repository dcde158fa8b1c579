import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { openProject } from '../../dist/local/project.js';
import type { Plan } from '../../dist/planner/plan.js';
import { project } from '../support/cli.js';
import { planned } from './planned.js';

const FILES = {
  'ids.ts': `let calls = 0;
    export const nextId = () => ++calls;
    export default function byDefault() { return nextId(); }
    export const callsSoFar = () => calls;
    export const double = (n: number) => n * 2;`,
  'barrel.ts': "export * from './ids.js'; export { nextId as renamed } from './ids.js';",
  'legacy.cjs': `let issued = 0;
    exports.issue = function () { return ++issued; };
    exports.hits = 0;
    exports.hit = () => exports.hits++;
    exports.half = (n) => n / 2;`,
  'node_modules/lib/index.js': `let uses = 0;
    exports.count = () => ++uses;
    exports.each = (list, fn) => list.map((it) => fn(it));
    exports.Lru = class { set(key, value) { this[key] = value; return this; } };
    exports.Big = class Big { add(n) { this.used = n; return new Big(); } };`,
};

const IMPORTS = `import { Pipeline, tumbling } from 'shardline';
  import { createHash } from 'node:crypto';
  import { format } from 'node:util';
  import byDefault, { nextId, callsSoFar, double } from './ids.js';
  import * as ids from './ids.js';
  import { renamed } from './barrel.js';
  import legacy, { issue } from './legacy.cjs';
  import lib from 'lib';
  const pipeline = new Pipeline('test');
  const input = pipeline.source('in', { eventTime: 'ts' });`;

/** Plans one pipeline in which each block of code has a scope of its own. */
async function planOf(blocks: string[]): Promise<Plan> {
  const code = `${IMPORTS}\n${blocks.map((block) => `(() => { ${block} })();`).join('\n')}\nexport default pipeline;`;
  const cwd = project({ ...FILES, 'p.ts': code });
  return (await openProject(join(cwd, 'p.ts'), {}, { target: 'lambda', live: true })).plan;
}

const COUNTER = 'class Counter { n = 0; increment() { return ++this.n; } }';

/** What it shows, the code before the step, the step's function, and the variable with the helpers that lead to it. */
const HIDDEN = [
  ['a named import', '', '() => nextId()', 'calls < nextId'],
  ['a default import that calls another helper', '', '() => byDefault()', 'calls < byDefault nextId'],
  ['a namespace', '', '() => ids.nextId()', 'calls < nextId'],
  ['a namespace as a value', 'const all = [ids];', '(r) => all[0][r.fn]()', 'calls < byDefault nextId'],
  ['a re-export', '', '() => renamed()', 'calls < nextId'],
  ['CommonJS by name', '', '() => issue()', 'issued < issue'],
  ['a CommonJS export', '', '() => legacy.hit()', 'hits < hit'],
  ['require', "const { issue: get } = require('./legacy.cjs');", '() => get()', 'issued < get'],
  ['a helper passed by reference', '', '(r) => r.xs.map(nextId)', 'calls < nextId'],
  ['a helper handed to a library', '', '(r) => lib.each(r.xs, nextId)', 'calls < nextId'],
  ['a helper handed to a helper', 'const twice = (f) => [f(), f()];', '() => twice(nextId)', 'calls < twice nextId'],
  [
    'mutual recursion',
    'let depth = 0; const even = (n) => n === 0 || odd(n - 1); const odd = (n) => { depth++; return even(n - 1); };',
    '(r) => even(r.n)',
    'depth < even odd',
  ],
  [
    'a factory',
    'const make = () => { let k = 0; return () => ++k; }; const next = make();',
    '() => next()',
    'k < next',
  ],
  ['a wrapper', 'const logged = (f) => (...xs) => f(...xs);', 'logged(nextId)', 'calls < f'],
  [
    'a method of an object',
    'const tally = { n: 0, bump() { return ++this.n; } };',
    '() => tally.bump()',
    'tally.n < tally.bump',
  ],
  ['an instance', `${COUNTER} const a = new Counter();`, '() => a.increment()', 'a.n < a.increment'],
  [
    'an overridden method',
    `${COUNTER} class Twice extends Counter { increment() { return super.increment() * 2; } } const b = new Twice();`,
    '() => b.increment()',
    'b.n < b.increment super.increment',
  ],
  [
    'a bound method',
    `${COUNTER} const c = new Counter(); const bound = c.increment.bind(c);`,
    '() => bound()',
    'this.n < bound',
  ],
  [
    'an arrow function in a field',
    'class A { n = 0; bump = () => ++this.n; } const d = new A();',
    '(r) => r.xs.map(d.bump)',
    'd.n < d.bump',
  ],
  [
    'private members',
    'class S { #seen = new Set(); #note(k) { this.#seen.add(k); } see(k) { this.#note(k); } } const e = new S();',
    '(r) => e.see(r.k)',
    'e.#seen < e.see e.#note',
  ],
  [
    'a static field',
    'class Ids { static last = 0; static next() { return ++Ids.last; } }',
    '() => Ids.next()',
    'Ids.last < Ids.next',
  ],
  [
    'a constructor',
    'class Base { static made = 0; id = ++Base.made; } class Row extends Base {}',
    '() => new Row().id',
    'Base.made < Row Base',
  ],
  ['a getter', 'let t = 0; const clock = { get now() { return ++t; } };', '() => clock.now', 't < clock.now'],
  [
    'a generator',
    'const gen = (function* () { for (let i = 0; ; ) yield i++; })(); const take = () => gen.next().value;',
    '() => take()',
    'gen < take',
  ],
  [
    'an object handed to a helper',
    'const cache = new Map(); const remember = (map, r) => map.set(r.k, r);',
    '(r) => remember(cache, r)',
    'cache < remember',
  ],
  [
    'an object handed over in options',
    'const log = []; const keep = ({ into }, r) => into.push(r);',
    '(r) => keep({ into: log }, r)',
    'log < keep',
  ],
  [
    'an object handed to a constructor',
    'const rows = []; class W { constructor(to) { this.to = to; } write(r) { this.to.push(r); } }',
    '(r) => new W(rows).write(r)',
    'rows < W.write',
  ],
  ['an object that a helper hands out', 'const st = { n: 0 }; const get = () => st;', '() => get().n++', 'st.n < get'],
  [
    'an entry of a table',
    'const byKind = { a: { n: 0 } }; const bump = (k) => { const entry = byKind[k]; entry.n += 1; };',
    '(r) => bump(r.k)',
    'byKind.n < bump',
  ],
  ['a table of handlers', 'let z = 0; const on = { a: (r) => r, b: () => z++ };', '(r) => on[r.k](r)', 'z < on'],
  [
    'a loop over a map',
    "const ages = new Map([['a', { n: 0 }]]); const tick = () => { for (const [, age] of ages) age.n++; };",
    '() => tick()',
    'ages.n < tick',
  ],
  ['Object.assign', 'const last = {}; const note = (r) => Object.assign(last, r);', '(r) => note(r)', 'last < note'],
  ['a global', 'const mark = () => { globalThis.marks = 1; };', '() => mark()', 'marks < mark'],
  [
    'a memo cache, which only its author knows to be harmless',
    'const memo = new Map(); const slug = (k) => { if (!memo.has(k)) memo.set(k, k.trim()); return memo.get(k); };',
    '(r) => slug(r.k)',
    'memo < slug',
  ],
  ['a helper named like a global', 'let runs = 0; const process = () => ++runs;', '() => process()', 'runs < process'],
  ['a property of the function itself', '', 'function own() { return own.n++; }', 'own.n < '],
  [
    "a library's container",
    'const lru = new lib.Lru(); const put = (r) => { lru.set(r.k, r); };',
    '(r) => put(r)',
    'lru < put',
  ],
];

const DEFAULTS = 'const DEFAULTS = { tags: [], nested: { n: 0 } };';

const HARMLESS = [
  [
    'a copy that a helper gives its own list',
    `${DEFAULTS} const reset = (o) => { o.tags = []; }; const make = () => { const o = { ...DEFAULTS }; reset(o); o.tags.push(1); };`,
    '() => make()',
  ],
  [
    'a constant that is copied when there is nothing else',
    'const NONE = []; const append = (xs = NONE, x) => { const all = xs.concat([]); all.push(x); return all; };',
    '(r) => append(r.xs, r)',
  ],
  [
    'sorting the entries of a table',
    'const FEES = { a: { n: 1 } }; const cheapest = () => Object.entries(FEES).sort(([, a], [, b]) => a.n - b.n).shift().reverse();',
    '() => cheapest()',
  ],
  [
    'formatting a date',
    `const DAY = new Intl.DateTimeFormat('en'); const EPOCH = new Date(0); const pad = (n) => String(n).padStart(2, '0');
    const day = (n) => { const d = new Date(EPOCH); d.setUTCDate(d.getUTCDate() + n); return DAY.format(d) + pad(n); };`,
    '(r) => day(r.n)',
  ],
  [
    'a table of currencies',
    `const RATES = { EUR: { rate: 1.1, digits: 2 }, JPY: { rate: 0.007, digits: 0 } };
    const convert = (n, code) => { let { rate, ...rest } = RATES[code] ?? RATES.EUR; rate *= n; rest.total = rate; return rest; };`,
    '(r) => convert(r.n, r.code)',
  ],
  [
    'regular expressions',
    `const WORD = /[a-z]+/g; const PAIR = /(?<k>.)=(?<v>.)/;
    const words = (s) => [...s.matchAll(WORD)].map((m) => m[0].replace(WORD, (w) => w + PAIR.exec(s)?.groups.k)).sort();`,
    '(r) => words(r.s)',
  ],
  [
    'a logger',
    `const LEVELS = ['debug', 'info']; const logger = { level: 1, fields: { app: 'a' },
      child(more) { return { ...this, fields: Object.assign({}, this.fields, more) }; },
      info(...parts) { parts.unshift(this.fields); if (LEVELS.indexOf('info') >= this.level) process.stderr.write(format(...parts)); } };`,
    '(r) => { const log = logger.child({ k: r.k }); log.fields.at = r.ts; log.info(r); return r; }',
  ],
  [
    'a class with private fields, made for each record',
    `class Cart { static TAX = { rate: 0.2 }; #lines = []; tax = Cart.TAX; add(line) { this.#lines.push(line); return this; }
      get total() { return this.#lines.reduce((n, it) => n + it.n, 0) * this.tax.rate; } }`,
    '(r) => new Cart().add(r).add(r).total',
  ],
  [
    'sorting copies',
    `const TIERS = [{ n: 2 }, { n: 1 }]; const byN = (a, b) => a.n - b.n;
    const top = () => [[...TIERS].sort(byN), TIERS.slice().reverse(), Array.from(TIERS).sort(byN).shift(), structuredClone(TIERS).pop()];`,
    '() => top()',
  ],
  [
    'grouping with reduce',
    'const ZERO = { n: 0 }; const group = (xs) => xs.reduce((all, x) => { (all[x.k] ??= []).push(x); all.n++; return all; }, { ...ZERO });',
    '(r) => group(r.xs)',
  ],
  [
    'copies of defaults, changed one by one',
    `const COLUMNS = [{ name: 'a' }]; const fill = (r) => COLUMNS.map((c) => ({ ...c })).map((c) => Object.assign(c, { v: r[c.name] }));`,
    '(r) => fill(r)',
  ],
  [
    'a copy that is given its own list by Object.assign',
    `${DEFAULTS} const make = (t) => { const o = Object.assign({}, DEFAULTS, { tags: [] }); o.tags.push(t); return o; };`,
    '(r) => make(r.k)',
  ],
  [
    'a stack for walking a captured tree',
    'const TREE = { kids: [{ kids: [] }] }; const size = () => { const todo = [TREE]; let n = 0; while (todo.length) { todo.push(...todo.pop().kids); n++; } return n; };',
    '() => size()',
  ],
  [
    'a URL and a set built from constants',
    `const BASE = new URL('http://127.0.0.1/'); const STOP = new Set(['a']);
    const link = (k) => { const url = new URL(BASE); url.searchParams.set('k', k); new Set(STOP).add(k); return url.href; };`,
    '(r) => link(r.k)',
  ],
  [
    'an iterator over a captured map',
    "const NAMES = new Map([['a', { n: 1 }]]); const firstOf = (m) => [m.keys().next().value, m.values().next().value];",
    '() => firstOf(NAMES)',
  ],
  [
    'an enum and an error class',
    "enum Kind { A, B } class Bad extends Error { constructor(k) { super(Kind[k]); this.name = 'Bad'; } } const check = (r) => { if (!(r.k in Kind)) throw new Bad(r.k); return r; };",
    '(r) => check(r)',
  ],
  ['a default that calls its own function', 'const last = (n, rest = n && last(n - 1)) => rest;', '(r) => last(r.n)'],
  [
    'import.meta and for await',
    'const where = async (r) => { for await (const x of r.xs) if (x) return new URL(x, import.meta.url); };',
    '(r) => where(r)',
  ],
  ['pure helpers beside ones with state', '', '(r) => double(r.n) + ids.double(1) + legacy.half(r.n)'],
  ["a library's own state", '', '() => lib.count()'],
  ["Node's modules", "const hash = (s) => createHash('md5').update(format('%s', s)).digest('hex');", '(r) => hash(r)'],
  ['an immutable number', 'const ZERO = new lib.Big(); const plus = (n) => ZERO.add(n);', '(r) => plus(r.n)'],
  ['locals', 'const sum = (xs) => { let t = 0; for (const x of xs) t += x; return t; };', '(r) => sum(r.xs)'],
  ['a counter made in the call', 'const make = () => { let k = 0; return () => ++k; };', '(r) => r.xs.map(make())'],
  ['an instance made in the call', COUNTER, '() => new Counter().increment()'],
  [
    'a method that only reads',
    'class T { m = new Map(); put(k) { this.m.set(k, 1); } get(k) { return this.m.get(k); } } const t = new T(); t.put(1);',
    '(r) => t.get(r.k)',
  ],
  [
    'an own method with the name of a built-in',
    'const money = { add: (n) => n + 1 }; const pay = (n) => { money.add(n); };',
    '(r) => pay(r.n)',
  ],
  [
    'a fresh object filled from a captured one',
    `${DEFAULTS} const fill = (to, from) => { for (const k in from) to[k] = from[k]; return to; };`,
    '() => fill({}, DEFAULTS)',
  ],
  [
    'one helper given a fresh and a captured object',
    `${DEFAULTS} const id = (x) => x;`,
    '() => { const out = id({}); out.n = id(DEFAULTS).nested.n; return out; }',
  ],
  [
    'a parameter replaced by its copy',
    'const LIST = [2, 1]; const sorted = (xs) => { xs = [...xs]; xs.sort(); return xs; };',
    '() => sorted(LIST)',
  ],
  [
    'a copy with its own list',
    `${DEFAULTS} const tag = (t) => { const o = { ...DEFAULTS }; o.tags = [...o.tags]; o.tags.push(t); o.x = 1; };`,
    '(r) => tag(r.k)',
  ],
  [
    'a deep copy',
    `${DEFAULTS} const clone = (v) => { if (typeof v !== 'object') return v; const o = {}; for (const k in v) o[k] = clone(v[k]); return o; };`,
    '() => { const o = clone(DEFAULTS); o.nested.n++; return o; }',
  ],
  [
    'a deep merge',
    `${DEFAULTS} const merge = (to, from) => { for (const [k, v] of Object.entries(from)) to[k] = v instanceof Object ? merge(to[k] ?? {}, v) : v; return to; };`,
    '(r) => merge(merge({}, DEFAULTS), r)',
  ],
  [
    'a reduce over captured rules',
    'const RULES = [{ k: 1, test: (r) => r.n > 1 }]; const check = (r) => RULES.reduce((all, rule) => { all[rule.k] = rule.test(r); return all; }, {});',
    '(r) => check(r)',
  ],
  [
    'sorting what a filter gave',
    'const BANDS = [{ n: 1 }]; const best = (n) => BANDS.filter((b) => b.n < n).sort((a, b) => a.n - b.n).pop();',
    '(r) => best(r.n)',
  ],
  [
    'a pair of a captured and a fresh object',
    `${DEFAULTS} const both = () => [DEFAULTS, {}];`,
    '() => { const [from, to] = both(); to.n = from.nested.n; }',
  ],
  [
    'a walk of a cyclic structure',
    'const ring = {}; ring.next = ring; const walk = (at, seen = new Set()) => seen.has(at) || walk(at.next, seen.add(at));',
    '() => walk(ring)',
  ],
  [
    'resetting a pattern',
    'const RE = /a/g; const has = (s) => { RE.lastIndex = 0; return RE.test(s); };',
    '(r) => has(r)',
  ],
  [
    'a proxy or a getter that throws',
    'const trap = () => { throw 1; }; const p = new Proxy({}, { getOwnPropertyDescriptor: trap, ownKeys: trap }); const g = { get x() { throw 1; } };',
    '(r) => [p.a, p[r.k], g.x]',
  ],
];

const asStep = ([name, before, fn]: string[], at: number) =>
  `${before} input.map('s${at}', ${fn}).sink('o${at}'); // ${name}\n`;

function found({ helperState = [] }: Plan, step: string): string[] | undefined {
  const state = helperState.find((it) => it.step === step);
  return state?.changes.map(({ variable, helpers }) => `${variable} < ${helpers.join(' ')}`);
}

describe('calls are followed', () => {
  const cases = [...HIDDEN, ...HARMLESS];
  let plan: Plan;
  beforeAll(async () => {
    plan = await planOf(cases.map(asStep));
  });
  // The bundler numbers names that clash.
  const foundFor = (name: string) =>
    found(plan, `s${cases.findIndex((it) => it[0] === name)}`)?.map((it) => it.replace(/\d+\b/g, ''));

  test('to the end', () => expect(plan.notes).toEqual([]));
  test.each(HIDDEN)('to the state behind %s', (name, _, __, change) => expect(foundFor(name)).toEqual([change]));
  test.each(HARMLESS)('with no alarm for %s', (name) => expect(foundFor(name)).toBeUndefined());
});

test("every kind of function is followed, and a step's declared state is not hidden", async () => {
  const kinds = (call: string) => ({
    filter: `input.filter(NAME, () => ${call})`,
    flatMap: `input.flatMap(NAME, function* () { yield ${call}; })`,
    mapAsync: `input.mapAsync(NAME, async () => await ${call})`,
    route: `input.route(NAME, () => ${call}, ['a']).a`,
    parse: `pipeline.source(NAME, { eventTime: 'ts', parse: () => ${call} })`,
    eventTime: `pipeline.source(NAME, { eventTime: () => ${call} })`,
    init: `input.scan(NAME, { init: () => ${call}, step: (s) => [bump(s), 1] })`,
    step: `input.scan(NAME, { init: () => ({}), step: (s) => [bump(s), ${call}] })`,
    onRecord: `input.process(NAME, { init: () => ({}), onRecord: (r, ctx) => { bump(ctx.state); ${call}; } })`,
    onTimer: `input.process(NAME, { init: () => ({}), onRecord() {}, onTimer(t, ctx) { bump(ctx); ${call}; } })`,
    sum: `input.aggregate(NAME, { window: tumbling('1s'), fields: (a) => ({ n: a.sum(() => ${call}) }) })`,
    fold: `input.aggregate(NAME, { window: tumbling('1s'), fields: (a) => ({ n: a.fold({ init: () => ({}), add: (t) => bump(t, ${call}) }) }) })`,
    lookup: `input.lookup(NAME, input, { on: 'k', combine: () => ${call} })`,
    join: `input.join(NAME, input, { on: 'k', within: '1s', combine: () => ${call} })`,
  });
  const blocks = (prefix: string, call: string) =>
    Object.entries(kinds(call)).map(
      ([kind, step]) =>
        `const bump = (s) => { s.n++; return s; }; ${step.replace('NAME', `'${prefix}${kind}'`)}.sink('to-${prefix}${kind}');`,
    );
  const plan = await planOf([
    ...blocks('', 'nextId()'),
    ...blocks('pure-', 'double(1)'),
    "input.forEach('forEach', () => nextId());",
    "input.map('declared', () => nextId(), { stateless: true }).sink('out');",
  ]);
  expect(plan.helperState?.map((it) => it.step).sort()).toEqual([...Object.keys(kinds('')), 'forEach'].sort());
});

test("helpers may change a scan's state in any way", () => {
  const LIMITS = { recent: 3 };
  const START = { total: 0 };
  const init = () => ({ ...START, recent: [] as number[], byKey: new Map<number, number>() });
  const remember = (state: ReturnType<typeof init>, n: number) => {
    state.total += n;
    state.byKey.set(n, state.total);
    if (state.recent.push(n) > LIMITS.recent) state.recent.shift();
    return state;
  };
  const plan = planned((s) => s.scan('a', { init, step: (state, r) => [remember(state, r.a), r] }).sink('out'));
  expect([plan.helperState, plan.notes]).toEqual([undefined, []]);
});

test('a variable that is initialised only after planning is no obstacle', () => {
  let calls = 0;
  const nextId = () => ++calls + later.length;
  const plan = planned((s) =>
    s
      .map('a', () => nextId())
      .map('b', () => calls)
      .sink('out'),
  );
  const later: number[] = [];
  expect(found(plan, 'a')).toEqual(['calls < nextId']);
});

test('steps share state only if one can see what another changes', async () => {
  const steps = {
    writer: '() => nextId()',
    reader: '() => callsSoFar()',
    left: '() => a.increment()',
    right: '() => b.increment()',
    printer: '() => JSON.stringify(b)',
    limit: '() => a.limit',
    direct: '() => total++',
    indirect: '() => getTotal()',
  };
  const maps = Object.entries(steps).map(([name, fn]) => `.map('${name}', ${fn})`);
  const { helperState = [] } = await planOf([
    `${COUNTER} const [a, b] = [new Counter(), new Counter()]; let total = 0; const getTotal = () => total;
    input${maps.join('')}.sink('out');`,
  ]);
  expect(Object.fromEntries(helperState.map((it) => [it.step, it.shares.map((other) => other.step)]))).toEqual({
    writer: ['reader'],
    reader: ['writer'],
    left: [],
    right: ['printer'],
    printer: ['right'],
    direct: ['indirect'],
    indirect: ['direct'],
  });
});
