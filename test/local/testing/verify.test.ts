import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { jsonl, project, shardline } from '../../support/cli.js';

const HELPERS = `import { isMainThread } from 'node:worker_threads';
let calls = 0;
export const nextId = () => ++calls;
const seen = new Set();
export const isNew = (key) => !seen.has(key) && Boolean(seen.add(key));
const squares = new Map();
export const square = (n) => squares.get(n) ?? squares.set(n, n * n).get(n);
export const onWorker = () => !isMainThread;`;

const RECORDS = jsonl(['a', 'b\u2028', 'a', 'c'].map((user, n) => ({ user, n })));

/** `steps` continues from the stream `input`. */
async function verify(steps: string, { files = {}, args = ['--input', 'in.jsonl'] } = {}) {
  const pipeline = `import { appendFileSync } from 'node:fs';
    import { Pipeline } from 'shardline';
    import { isNew, nextId, onWorker, square } from './helpers.js';
    const pipeline = new Pipeline('test');
    const input = pipeline.source('in').map('before', (r) => r);
    ${steps};
    export default pipeline;`;
  const cwd = project({ 'p.js': pipeline, 'helpers.js': HELPERS, 'in.jsonl': RECORDS, ...files });
  return { ...(await shardline(['verify', 'p.js', '--parallelism', '2', ...args], { cwd })), cwd };
}

describe('verify fails, naming the step and the first record, for', () => {
  test.each([
    [
      'a counter in another module',
      "map('it', () => nextId())",
      /"it" keeps hidden state.*in.jsonl:1\n.*returned 1\n.*returned 2\n/s,
    ],
    [
      'a set in another module',
      "filter('it', (r) => r.n < 1 || isNew(r.user))",
      /"it" keeps hidden state.*in.jsonl:2\n/s,
    ],
    [
      'a counter that claims to be stateless',
      "map('it', ((n) => () => ++n % 2)(0), { stateless: true })",
      /"it" keeps hidden state/,
    ],
    [
      'a random number',
      "map('it', (r) => r.n === 2 && Math.random())",
      /"it" is not deterministic.*in.jsonl:3\n.*user: 'a', n: 2/s,
    ],
    [
      'a changed record',
      "map('it', (r) => Object.assign(r, { n: r.n % 3 }))",
      /"it" changed the record.*in.jsonl:4\n/s,
    ],
    [
      'a false forwards',
      "map('it', (r) => ({ user: 'a' }), { forwards: ['user'] })",
      /"it" says that it forwards "user".*in.jsonl:2/,
    ],
    [
      'an instance that crosses no hop',
      "map('it', () => /a/).map('text', String)",
      /"it" returned an instance of RegExp.*in.jsonl:1\n/s,
    ],
  ])('%s', async (_, step, message) => {
    const { code, stdout, stderr } = await verify(`input.${step}.map('after', (r) => r).sink('out')`);
    expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  });

  test.each(['total', 'none'])('a difference that only threads show, under ordering: %s', async (ordering) => {
    const files = { 'p.yaml': `pipeline: { ordering: ${ordering} }` };
    const { code, stderr } = await verify("input.map('it', (r) => [r.n, r.n === 2 && onWorker()]).sink('out')", {
      files,
    });
    expect(stderr).toMatch(
      /sink "out" differs in the parallel run, at record 3\..*in.jsonl:3\n +sequential: +\[2,false\]/s,
    );
    expect(code).toBe(1);
  });

  test('a record that only the parallel run gives', async () => {
    const { code, stderr } = await verify("input.filter('it', (r) => r.n < 3 || onWorker()).sink('out')");
    expect(stderr).toMatch(/at record 4\..*sequential: +no such record\n +parallel: +\{"user":"c","n":3\}/s);
    expect(code).toBe(1);
  });
});

describe('verify passes', () => {
  test('a cache, and a counter that the planner keeps in one lane, with notes on what it could not check', async () => {
    const { code, stdout, stderr } = await verify(`let n = 0;
      input.map('cached', (r) => [r.user, square(r.n)]).map('counted', (r) => [r, n++]).sink('out');
      input.filter('none', () => false).map('unused', (r) => r).sink('empty')`);
    expect(stderr.split('\n')).toEqual([
      expect.stringMatching(/^note: Step "counted" .* one lane/),
      'note: No record reached step "unused", so it was not checked.',
      'Verified: 4 records gave the same 4 outputs and 0 dead letters sequentially and at parallelism 2.',
      '',
    ]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  });

  test('with dead letters, and calls forEach once for each record', async () => {
    const { code, stderr, cwd } = await verify(
      "input.apply('effects', (s) => s.forEach('log', (r, number) => appendFileSync('calls', number + ':' + r.n + ' '), { retries: 0 }))",
      { files: { 'in.jsonl': '{"n":5}\n{oops\nnull\n{"n":6}\n' } },
    );
    expect(stderr).toContain('2 dead letters');
    expect({ code, calls: readFileSync(`${cwd}/calls`, 'utf8') }).toEqual({ code: 3, calls: '0:5 2:6 ' });
  });
});

test('verify refuses standard input', async () => {
  const { code, stderr } = await verify("input.sink('out')", { args: [] });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('name it with --input') });
});
