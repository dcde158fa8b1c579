import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Session } from 'node:inspector';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { openProject, planFor } from '../../dist/local/project.js';
import { planText } from '../../dist/planner/views/text.js';
import { project, ROOT } from '../support/cli.js';
import { planned } from './planned.js';

afterEach(() => vi.restoreAllMocks());

const TOO_MUCH = 'it calls more code than the planner follows';
const note = (step: string, why: string) =>
  `Step "${step}" was not fully checked for hidden state, because ${why}. \`shardline verify\` can check it on your input.`;

function open(helpers: string, steps: string, files = {}) {
  const code = `import { Pipeline } from 'shardline';
    ${helpers}
    const pipeline = new Pipeline('test');
    pipeline.source('in').${steps}.sink('out');
    export default pipeline;`;
  return openProject(join(project({ ...files, 'p.js': code }), 'p.js'), {}, { target: 'threads', live: true });
}

test('a step that calls a whole parser is noted, and state near it and in later steps is still found', async () => {
  const opened = await open(
    "import { parse } from './parser.js'; let a = 0, b = 0; const nextA = () => ++a, nextB = () => ++b;",
    "map('big', (r) => [parse(r.code), nextA()]).map('small', () => nextB())",
    { 'parser.js': readFileSync(join(ROOT, 'node_modules/acorn/dist/acorn.mjs')) },
  );
  const { plan } = opened;
  expect(plan.notes).toContain(note('big', TOO_MUCH));
  expect(plan.notes.join()).not.toContain('"small" was not');
  expect(planText(plan, opened.graph)).toContain('Step "big" was not fully checked');
  expect(plan.helperState?.[0].changes).toContainEqual({ variable: 'a', helpers: ['nextA'] });
  expect(plan.helperState?.[1].changes).toEqual([{ variable: 'b', helpers: ['nextB'] }]);
  // The second time every function is already parsed, which must not let the check go further.
  expect(await planFor(opened, {}, 'threads')).toEqual(plan);
});

test('a long chain of calls is followed, and an endless one is noted', async () => {
  const { plan } = await open(
    `let calls = 0;
    const chain = (length, fn) => { for (let i = 0; i < length; i++) { const next = fn; fn = () => next(); } return fn; };
    const long = chain(50, () => ++calls), endless = chain(100000, () => 1);`,
    "map('long', () => long()).map('endless', () => endless())",
  );
  expect(plan.helperState?.map((it) => [it.step, it.changes[0].variable])).toEqual([['long', 'calls']]);
  expect(plan.notes).toContain(note('endless', TOO_MUCH));
});

test('a failure of the check is noted, and what it had found is kept', () => {
  let calls = 0;
  const nextId = () => ++calls;
  const other = () => 1;
  const isOwnCode = (source: string) => {
    if (source === String(other)) throw new Error('the bundle is gone');
    return true;
  };
  const plan = planned((s) => s.map('a', () => nextId() + other()).sink('out'), '', { isOwnCode });
  expect(plan.notes).toEqual([note('a', 'the check failed (the bundle is gone)')]);
  expect(plan.helperState?.[0].changes).toEqual([{ variable: 'calls', helpers: ['nextId'] }]);
});

test("planning goes on under Node's permission model, which forbids the inspector", () => {
  const script = `import { Pipeline } from 'shardline';
    import { graphOf } from './dist/pipeline/pipeline.js';
    import { DEFAULT_CONFIG } from './dist/planner/config/config.js';
    import { makePlan } from './dist/planner/planner.js';
    const double = (n) => 2 * n;
    const pipeline = new Pipeline('test');
    pipeline.source('in').map('a', (r) => double(r)).map('b', (r) => r).sink('out');
    console.log(JSON.stringify(makePlan(graphOf(pipeline), DEFAULT_CONFIG, { target: 'lambda' }).notes));`;
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const args = [flag, '--allow-fs-read=*', '--no-warnings', '--input-type=module', '--eval', script];
  const notes = JSON.parse(execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' }));
  expect(notes).toEqual([note('a', "Node's inspector is not available")]);
});

test('functions that use only built-in globals need neither the inspector nor the bundle', () => {
  const connect = vi.spyOn(Session.prototype, 'connect');
  const isOwnCode = vi.fn(() => true);
  const uses = () => [connect.mock.calls.length, isOwnCode.mock.calls.length];
  const plan = (fn: (record: object) => unknown) => planned((s) => s.map('a', fn).sink('out'), '', { isOwnCode });

  plan((r) => [structuredClone(r), Buffer.from(encodeURIComponent(`${process.env.A}`)), new Intl.Collator(), URL]);
  expect(uses()).toEqual([0, 0]);
  const helper = () => 1;
  plan(() => helper());
  expect(uses()).toEqual([1, 1]);
});
