import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { run } from 'shardline/local';
import { describe, test, vi } from 'vitest';
import { jsonl, project, ROOT, shardline, startShardline, until } from '../../support/cli.js';

// Most of these wait for a stall, which takes seconds and no work.
vi.setConfig({ maxConcurrency: 10 });

const INPUT = jsonl(Array.from({ length: 20 }, (_, at) => ({ n: at + 1, k: at % 4, t: 1.7e12 + at })));
const WAYS = {
  sequential: ['run', 'p.ts', '--sequential'],
  'one thread': ['run', 'p.ts', '--parallelism', '1'],
  workers: ['run', 'p.ts', '--parallelism', '2'],
  emulate: ['emulate', 'p.ts', '--parallelism', '1'],
};
const argsOf = (way: string, ...more: string[]) => [...WAYS[way], '--input', 'in.jsonl', ...more];

/** `act` is on line 3. The steps call it with their tenth record. */
function projectWith(act: string, steps: string): string {
  return project({
    'in.jsonl': INPUT,
    'p.ts': `import fs, { writeSync } from 'node:fs';
import { Pipeline } from 'shardline';
const act = () => { ${act} };
const at10 = (it) => (it.n === 10 ? act() : undefined);
const pipeline = new Pipeline('p');
${steps};
export default pipeline;`,
  });
}

const SOURCE = `pipeline.source('in', { eventTime: 't' })`;
const STEPS = {
  parse: `pipeline.source('bad', { parse: (it) => (at10(it), it) }).sink('out')`,
  map: `${SOURCE}.map('bad', (it) => (at10(it), it)).map('next', (it) => it).sink('out')`,
  timer: `${SOURCE}.process('bad', { partitionBy: 'k', init: () => 0, onRecord: (it, c) => c.setTimer(it.t + 1), onTimer: act }).sink('out')`,
  mapAsync: `${SOURCE}.mapAsync('bad', async (it) => { await null; await at10(it); return it; }).sink('out')`,
  forEach: `${SOURCE}.map('before', (it) => it).forEach('bad', at10)`,
};

/** Runs a program that uses `shardline/local`, in a process of its own. */
function library(cwd: string, body: string) {
  const entry = pathToFileURL(join(ROOT, 'dist/local/index.js'));
  writeFileSync(join(cwd, 'main.mjs'), `import { run } from '${entry}';\n${body}`);
  return spawnSync(process.execPath, ['main.mjs'], { cwd, encoding: 'utf8' });
}

describe.concurrent('a call that does not return', () => {
  const BLOCKS = `if (!process.env.MENDED) { writeSync(2, 'stuck\\n'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }`;
  const HANGS = `writeSync(2, 'stuck\\n'); return new Promise(() => setInterval(() => {}, 1000));`;

  test.for([
    ['sequential', 'mapAsync', 'for (;;);'],
    ['workers', 'forEach', BLOCKS],
    ['workers', 'mapAsync', HANGS],
    ['emulate', 'map', BLOCKS],
  ])('%s: a stuck %s is named, and one signal ends the run', async ([way, kind, act], { expect }) => {
    const running = startShardline(argsOf(way), { cwd: projectWith(act, STEPS[kind]) });
    await until(() => running.stderr.includes('note: step "bad" has spent'));
    running.child.kill('SIGTERM');
    const { code, stderr } = await running.exited;
    expect([code, stderr]).toEqual([130, expect.stringMatching(/error: stopped without waiting for step "bad".*\n$/)]);
  });

  test('a checkpointed run that was given up resumes to the whole output', async ({ expect }) => {
    const cwd = projectWith(BLOCKS, STEPS.map);
    const args = argsOf('workers', '--batch-size', '2', '--state-dir', 'state', '--output', 'out.jsonl');
    const running = startShardline(args, { cwd });
    await until(() => running.stderr.includes('stuck'));
    running.child.kill('SIGINT');
    expect((await running.exited).code).toBe(130);
    expect((await shardline(args, { cwd, env: { MENDED: '1' } })).code).toBe(0);
    expect(readFileSync(join(cwd, 'out.jsonl'), 'utf8')).toBe(INPUT);
  });

  test.for([
    ['workers', 'mapAsync'],
    ['workers', 'forEach'],
    ['emulate', 'mapAsync'],
    ['sequential', 'mapAsync'],
  ])('%s: a promise of a %s that nothing can settle fails the run', async ([way, kind], { expect }) => {
    const cwd = projectWith('return new Promise(() => {});', STEPS[kind]);
    const { code, stderr } = await shardline(argsOf(way), { cwd });
    expect([code, stderr]).toEqual([1, expect.stringContaining('error: step "bad" waits for a promise that nothing')]);
  });

  test('a slow call is mentioned, and the run finishes', async ({ expect }) => {
    const cwd = projectWith('return new Promise((done) => setTimeout(done, 9000));', STEPS.mapAsync);
    const running = run(join(cwd, 'p.ts'), { inputs: { in: join(cwd, 'in.jsonl') }, parallelism: 2 });
    expect(await running.wait()).toMatchObject({
      state: 'done',
      outputs: { out: INPUT },
      warnings: ['step "bad" has spent over 5 s in one call.'],
    });
  });
});

describe.concurrent('process.exit(0)', () => {
  const SAID = 'step "bad" exited with status 0 by calling process.exit() (p.ts:3). Throw an error instead.';

  test.for([
    ['sequential', 'map'],
    ['sequential', 'timer'],
    ['workers', 'parse'],
    ['one thread', 'mapAsync'],
    ['workers', 'timer'],
    ['workers', 'forEach'],
  ])('%s: in a %s, it fails the run', async ([way, kind], { expect }) => {
    const { code, stderr } = await shardline(argsOf(way), { cwd: projectWith('process.exit(0);', STEPS[kind]) });
    expect([code, stderr]).toEqual([1, `error: ${SAID}\n`]);
  });

  test('as the pipeline loads, it fails the run', async ({ expect }) => {
    const { code, stderr } = await shardline(argsOf('workers'), { cwd: projectWith('process.exit(0);', 'act()') });
    expect([code, stderr]).toEqual([1, expect.stringContaining('process.exit() (p.ts:3)')]);
  });

  test('emulate names the step, and sets aside only that record', async ({ expect }) => {
    const cwd = projectWith('process.exit(0);', STEPS.map);
    const { code, stdout, stderr } = await shardline(argsOf('emulate'), { cwd });
    expect([code, stdout]).toEqual([3, INPUT.replace(/{"n":10,.*\n/, '')]);
    expect(stderr).toContain(SAID);
  });

  test.for(['map', 'mapAsync'])('in a %s, it fails a program that called run()', (kind, { expect }) => {
    const cwd = projectWith('process.exit(0);', STEPS[kind]);
    const { status, stderr } = library(cwd, `run('p.ts', { inputs: { in: 'in.jsonl' }, parallelism: 1 });`);
    expect([status, stderr]).toEqual([1, `error: ${SAID}\n`]);
  });

  test("a program's own exit during a run keeps its status", ({ expect }) => {
    const cwd = projectWith(
      `process.emit('called'); return new Promise((done) => setTimeout(done, 9000));`,
      STEPS.mapAsync,
    );
    const body = `process.on('called', () => setImmediate(() => process.exit(0)));
      run('p.ts', { inputs: { in: 'in.jsonl' }, parallelism: 1 });`;
    expect(library(cwd, body)).toMatchObject({ status: 0, stderr: '' });
  });
});

test.concurrent.for(Object.keys(WAYS))(
  '%s: a promise that rejects during a later record is shown, and no record is blamed',
  async (way, { expect }) => {
    const act = `setTimeout(() => Promise.reject(new Error('audit failed')), 30);`;
    const steps = `${SOURCE}.mapAsync('bad', (it) => (at10(it), new Promise((done) => setTimeout(done, 20, it))), { concurrency: 1 }).sink('out')`;
    const cwd = projectWith(act, steps);
    const { code, stderr } = await shardline(argsOf(way), { cwd });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: .*: audit failed \(p\.ts:3\).*\n$/)]);
    expect(existsSync(join(cwd, 'p.dead-letters.jsonl'))).toBe(false);
  },
);

describe.concurrent('what a pipeline writes to standard output', () => {
  const PRINTS = `process.stdout.write('stream\\n'); writeSync(1, 'sync\\n'); fs.writeFileSync(1, 'file\\n');
    return new Promise((done) => fs.write(1, 'async\\n', done));`;
  const PRINTED = ['async', 'file', 'stream', 'sync'];
  const printedIn = (text: string) => text.match(/^[a-z]+$/gm)?.sort();

  test.for(Object.keys(WAYS))('%s: goes to standard error when a sink is there', async (way, { expect }) => {
    const cwd = projectWith(PRINTS, `writeSync(1, 'Loading\\n'); ${STEPS.mapAsync}`);
    const { code, stdout, stderr } = await shardline(argsOf(way), { cwd });
    expect([code, stdout, printedIn(stderr)]).toEqual([0, INPUT, PRINTED]);
  });

  test('goes to standard error under plan', async ({ expect }) => {
    const cwd = projectWith(PRINTS, `await act(); ${STEPS.map}`);
    const { stdout, stderr } = await shardline(['plan', 'p.ts', '--format', 'json'], { cwd });
    expect([JSON.parse(stdout).pipeline, printedIn(stderr)]).toEqual(['p', PRINTED]);
  });

  test.for(['one thread', 'workers'])('%s: stays there when no sink is', async (way, { expect }) => {
    const { stdout } = await shardline(argsOf(way, '--output', 'out.jsonl'), {
      cwd: projectWith(PRINTS, STEPS.mapAsync),
    });
    expect(printedIn(stdout)).toEqual(PRINTED);
  });
});
