import { EOL } from 'node:os';
import { describe, expect, test } from 'vitest';
import { refuseHiddenState } from '../../dist/planner/planner.js';
import { type Build, counts, keyed, outline, planned, type Row, reasons, same, steps } from './planned.js';

/** Functions are given as text, because most of them are written as no linter would allow. */
const compiled = (source: string) => new Function(`return ${source}`)();
const mutatedBy = (source: string) => planned((s) => s.map('m', compiled(source)).sink('out')).steps[1].mutates;

describe('a change to a captured variable is seen', () => {
  test.each([
    '(r) => x++',
    '(r) => { x ??= r.a; }',
    '(r) => { x.totals[r.a] += 1; }',
    '(r) => { delete x?.[r.a]; }',
    '(r) => { [r, { b: x = 1 }] = r; }',
    '(r) => { ({ ...x } = r); }',
    '(r) => { for (x of r); }',
    '(r) => x.push(r)',
    "(r) => x['sort']()",
    '(r) => !x.has(r.a) && x.add(r.a)',
    '(r) => x.get(r.a)?.push(r)',
    '(r) => x.next().value',
    '(r) => x.setUTCDate(r.a)',
    '(r) => Object.assign(x, r)',
    '(r) => Array.prototype.push.apply(x, r)',
    '(r) => { const alias = x; const { list } = alias; list.pop(); }',
    '(r) => { let entry; entry = r.a ? x.get(r.a) : {}; entry.count++; }',
    '(r) => { const list = r.list ?? x; list.push(1); }',
    '(r) => { for (const entry of Object.values(x)) entry.age++; }',
    '(r) => x.forEach((entry) => { entry.age++; })',
    '(r) => { { let x; } [1].map(() => x--); }',
    '(r) => { globalThis.x = r; }',
    '(r) => __vi_import_0__.x.set(r.a, r)',
    'async function* named(r) { x = await r; }',
    '({ async method(r) { x += r.a; } }).method',
  ])('%s', (source) => expect(mutatedBy(source)).toEqual(['x']));

  test("a method's own object counts as captured", () => {
    expect(mutatedBy('({ method(r) { [r].map(() => this.count++); } }).method')).toEqual(['this']);
  });
});

describe('there is no alarm', () => {
  test.each([
    '(r) => { let x = 0; x++; return x; }',
    '(r) => { x = 1; var x; }',
    '(x) => { x.push(1); x = null; }',
    '(r) => { console.log(r); console.clear(); process.stdout.write(""); return Math.max(r.a, LIMIT); }',
    '(r) => TABLE.get(r.a) ?? LIST.find((it) => it.a === r.a)',
    '(r) => [...LIST].sort().concat(LIST.slice().reverse(), LIST.filter(Boolean).pop())',
    '(r) => Object.assign({}, DEFAULTS, r)',
    '(r) => { const { a, ...rest } = DEFAULTS; rest.b = a; const copy = { ...DEFAULTS }; copy.a++; }',
    '(r) => { let n = START; n += r.a; return n; }',
    '(r) => { const out = new Map(); for (const key in TABLE) out.set(key, 1); return out; }',
    '(r) => { let a = r, b = a; a = b; a.x = 1; }',
    '(r) => { function Point() { this.x = 1; } class Box { y = this.z = 1; } return [Point, Box]; }',
    '(r) => dates.add(r.at, { days: 1 }) + lodash.set({}, "a", 1) + __vi_import_0__.add(r)',
    '(r) => Reflect.set(r, "a", 1)',
    '(r) => "x++" + `x = 1` /* x.push(1) */',
    'String',
    'Math.abs.bind(null)',
  ])('%s', (source) => expect(mutatedBy(source)).toEqual([]));
});

describe('a step with hidden state', () => {
  let seen = 0;
  const numbered = (row: Row) => ({ ...row, b: ++seen, end: EOL });
  const build: Build = (s) => s.map('number', numbered).map('after', same).sink('out');

  test('stays in one lane, and the plan names the variable and points to scan', () => {
    const plan = planned(build);
    expect(outline(plan).slice(1, 3)).toEqual(['number | single | 1', 'after | round-robin | 2']);
    expect(plan.segments[1].parallel).toBe(false);
    expect(reasons(plan)).toMatch(/captured variable `seen`\..* scan/);
  });

  test('cannot be widened or run on Lambda', () => {
    expect(() => planned(build, steps({ number: 'parallelism: 4' }))).toThrow(/test.yaml:4: .*`seen`/);
    expect(() => refuseHiddenState(planned(build))).toThrow(
      /"number" cannot run on Lambda.*`seen`.*\n.*stateless: true/,
    );
  });

  test('is replicated and accepted when it says that it is stateless', () => {
    const plan = planned((s) => s.map('number', numbered, { stateless: true }).sink('out'));
    expect(outline(plan)[1]).toBe('number | round-robin | 2');
    expect(() => refuseHiddenState(plan)).not.toThrow();
  });

  test('confines the steps that read its variable, and no others', () => {
    const plan = planned((s) =>
      s
        .map('number', numbered)
        .map('other', () => EOL)
        .filter('reader', () => seen > 1)
        .sink('out'),
    );
    expect(plan.steps.slice(1, 4).map((step) => [step.state, step.sharesStateWith])).toEqual([
      ['unknown', ['reader']],
      ['none', []],
      ['unknown', ['number']],
    ]);
  });

  test('is found in every function that a step holds', () => {
    const plan = planned((s, pipeline) => {
      pipeline.source('parsed', { parse: () => seen++ }).forEach('call', () => seen++);
      s.scan('k', { ...keyed(['a']), init: () => seen++ })
        .aggregate('w', { ...counts('a'), fields: (a) => ({ total: a.sum(() => seen++) }) })
        .sink('out');
    });
    expect(plan.steps.filter((step) => step.mutates.length > 0).map((step) => step.name)).toEqual([
      'k',
      'w',
      'parsed',
      'call',
    ]);
    expect(plan.segments.filter((segment) => segment.parallel).map((segment) => segment.name)).toEqual(['in']);
  });
});
