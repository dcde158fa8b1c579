import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pipeline } from 'shardline';
import { type Run, type RunOptions, run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { UsageError } from '../../dist/base/errors.js';
import { openProject } from '../../dist/local/project.js';
import { jsonl, project, shardline, until } from '../support/cli.js';

const RECORDS = Array.from({ length: 60 }, (_, at) => ({ at, user: at % 7 }));
const NUMBERED = RECORDS.map((r) => ({ ...r, n: r.at + 1 }));
const ID = "map('id', (r) => ({ ...r, n: nextId() }))";
const AGAIN = "map('again', (r) => ({ ...r, m: nextId() }))";
const KEYED = "scan('keyed', { partitionBy: 'user', init: () => 0, step: (s, r) => [s + 1, r] })";
const TWICE = "flatMap('twice', (r) => [r, r])";

const source = (steps: string[]) => `import { Pipeline } from 'shardline';
  import { nextId } from './ids.js';
  const pipeline = new Pipeline('test');
  pipeline.source('in').${steps.join('.')}.sink('out');
  export default pipeline;`;

function setUp(steps: string[], files = {}) {
  const ids = 'let calls = 0; export const nextId = () => ++calls;';
  const cwd = project({ 'p.js': source(steps), 'ids.js': ids, 'in.jsonl': jsonl(RECORDS), ...files });
  const command = (name: string, ...args: string[]) => shardline([name, 'p.js', ...args], { cwd });
  const path = (name: string) => join(cwd, name);
  const output = () => (existsSync(path('out.jsonl')) ? readFileSync(path('out.jsonl'), 'utf8') : '');
  const start = (options: Partial<RunOptions>) =>
    run(path('p.js'), {
      inputs: { in: path('in.jsonl') },
      outputs: { out: path('out.jsonl') },
      parallelism: 2,
      batchSize: 5,
      ...options,
    });
  const finish = async (running: Run) => {
    const { error, warnings } = await running.wait();
    expect(error).toBeUndefined();
    return { warnings: warnings.join('\n'), output: output() };
  };
  return {
    cwd,
    command,
    plan: async (target: 'lambda' | 'threads') => (await openProject(path('p.js'), {}, { target, live: true })).plan,
    /** Follows the input with a state directory, and stops once there are this many lines of output. */
    async follow(lines: number) {
      const running = start({ stateDir: path('state'), follow: true });
      await until(() => output().split('\n').length > lines || running.state !== 'running');
      running.cancel();
      return finish(running);
    },
    run: () => finish(start({})),
    runWithState: () => finish(start({ stateDir: path('state') })),
  };
}

const configured = (steps: string, rest = '') => ({
  'p.yaml': `pipeline: { ${rest} segments: [{ steps_config: { ${steps} } }] }`,
});
const inTurn = (records: object[]) => jsonl(records.map((r, at) => ({ ...r, n: 2 * at + 1, m: 2 * at + 2 })));

describe('run gives the sequential bytes', () => {
  test.each([
    ['a step that calls a counter', [ID], {}],
    [
      'a keyed step',
      ["scan('id', { partitionBy: 'user', init: () => 0, step: (s, r) => [s, { ...r, n: nextId() }] })"],
      {},
    ],
    ['a step that the config widens', [ID], configured('id: { parallelism: 4 }')],
    ['a step colocated with its source', [ID], configured('in: { colocate: a }, id: { colocate: a }')],
  ])('for %s', async (_, steps, files) => {
    const { output, warnings } = await setUp([...steps, KEYED], files).run();
    expect(output).toBe(jsonl(NUMBERED));
    expect(warnings).toMatch(
      /"id" keeps hidden state: it changes `calls` \(through `nextId`\)\. So it runs in one lane/,
    );
  });

  test('for two steps that share a counter', async () => {
    const { output, warnings } = await setUp([ID, KEYED, AGAIN]).run();
    expect(output).toBe(inTurn(RECORDS));
    expect(warnings).toContain('shares state with "again"');
  });

  test('for a pipeline object, whose helper is in another file', async () => {
    const { nextId } = await import(join(setUp([ID]).cwd, 'ids.js'));
    const pipeline = new Pipeline('test');
    pipeline
      .source<(typeof RECORDS)[0]>('in')
      .scan('id', { partitionBy: 'user', init: () => 0, step: (s, r) => [s, { ...r, n: nextId() }] })
      .sink('out');
    const { outputs, warnings } = await run(pipeline, { inputs: { in: { records: RECORDS } }, parallelism: 3 }).wait();
    expect(outputs.out).toBe(jsonl(NUMBERED));
    expect(warnings).toEqual([expect.stringContaining('`calls` (through `nextId`)')]);
  });
});

describe('with a state directory', () => {
  const MORE = [{ at: 60, user: 0 }];
  const twice = (records: object[]) => records.flatMap((r) => [r, r]);

  test.each([
    ['one step', [ID, KEYED], jsonl(NUMBERED), { n: 1 }],
    ['two steps', [ID, KEYED, AGAIN], inTurn(RECORDS), { n: 1, m: 2 }],
  ])('%s can resume, with a warning that the variable starts afresh', async (_, steps, expected, afresh) => {
    const job = setUp(steps);
    const first = await job.follow(RECORDS.length);
    expect(first.output).toBe(expected);
    expect(first.warnings).toContain('`calls` of step "id", so it starts afresh');
    appendFileSync(join(job.cwd, 'in.jsonl'), jsonl(MORE));
    expect((await job.runWithState()).output).toBe(expected + jsonl([{ ...MORE[0], ...afresh }]));
  });

  test('steps whose order only the sequential run keeps still take checkpoints, and warn', async () => {
    const job = setUp([TWICE, ID, KEYED, AGAIN]);
    const first = await job.runWithState();
    expect(first.warnings).toContain('results may differ');
    expect(first.output.split('\n')).toHaveLength(twice(RECORDS).length + 1);
    writeFileSync(join(job.cwd, 'p.js'), source([TWICE, "map('id', () => 'again')"]));
    expect((await job.runWithState()).output).toBe(first.output);
  });

  test('such steps still resume from a checkpoint that exists, with its state', async () => {
    const count = "scan('count', { init: () => 1, step: (s) => [s + 1, s] })";
    const job = setUp([TWICE, count], { 'in.jsonl': jsonl(MORE) });
    await job.follow(2);
    writeFileSync(join(job.cwd, 'p.js'), source([TWICE, ID, AGAIN, count]));
    appendFileSync(join(job.cwd, 'in.jsonl'), jsonl(MORE));
    const { output, warnings } = await job.runWithState();
    expect(output).toBe('1\n2\n3\n4\n');
    expect(warnings).toContain('results may differ');
  });
});

test('plan warns, and on Lambda gives the plan of a step that is declared stateless', async () => {
  const hidden = await setUp([ID]).command('plan', '--format', 'json');
  const declared = await setUp([ID.replace(/\)$/, ', { stateless: true })')]).plan('lambda');
  expect(hidden.stderr).toMatch(/^WARNING: Step "id" .*`calls`.*`nextId`.*On Lambda.*in a scan.*stateless: true/);
  expect(declared.helperState).toBeUndefined();
  expect({ ...JSON.parse(hidden.stdout), helperState: undefined }).toEqual(declared);
});

test('the run command warns on stderr', async () => {
  const { code, stdout, stderr } = await setUp([ID, KEYED]).command('run', '--input', 'in.jsonl', '--parallelism', '2');
  expect({ code, stdout }).toEqual({ code: 0, stdout: jsonl(NUMBERED) });
  expect(stderr).toContain('"id" keeps hidden state');
});

test('a config that is wrong for another step is still refused', async () => {
  const steps = [ID, "scan('all', { init: () => 0, step: (s, r) => [s, r] })"];
  const refusal = await setUp(steps, configured('all: { parallelism: 4 }'))
    .plan('threads')
    .catch((error) => error);
  expect(refusal).toBeInstanceOf(UsageError);
  expect(refusal.message).toContain('"all" cannot run at parallelism 4');
});
