import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonl, project, shardline, startShardline, until } from '../../support/cli.js';

const PIPELINE = `import { Pipeline } from 'shardline';
const pipeline = new Pipeline('p');
pipeline.source('in').scan('n', { partitionBy: 'k', init: () => 0, step: (n) => [n + 1, n + 1] }).sink('out');
export default pipeline;`;

const FLAGS = ['p.js', '--input', 'in.jsonl', '--output', 'out.jsonl', '--state-dir', 'state'];
const RECORDS = jsonl([{ k: 1 }, { k: 1 }]);
const outputIn = (cwd) => readFileSync(join(cwd, 'out.jsonl'), 'utf8');

test.each([
  ['run', 'emulate'],
  ['emulate', 'run'],
])('the state directory of %s is refused by %s, which says what to do', async (first, second) => {
  const cwd = project({ 'p.js': PIPELINE, 'in.jsonl': RECORDS });
  expect((await shardline([first, ...FLAGS], { cwd })).code).toBe(0);
  const { code, stderr } = await shardline([second, ...FLAGS], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringContaining(`To go on from that state, use "shardline ${first}"`)]);
  expect(outputIn(cwd)).toBe('1\n2\n');
});

test('a killed run that is resumed at another parallelism ends with all of its counts and dead letters', async () => {
  const cwd = project({ 'p.js': PIPELINE, 'in.jsonl': `{oops\n${RECORDS}`, 'out.jsonl': '' });
  const first = startShardline(['emulate', ...FLAGS, '--parallelism', '2', '--follow'], { cwd });
  await until(() => outputIn(cwd) === '1\n2\n');
  first.child.kill('SIGKILL');
  await first.exited;
  appendFileSync(join(cwd, 'in.jsonl'), RECORDS);
  const { code, stderr } = await shardline(['emulate', ...FLAGS, '--parallelism', '3'], { cwd });
  expect([code, stderr]).toEqual([3, expect.stringMatching(/5 records in, 4 out.*1 dead letter \(1 at "in"\)/s)]);
  expect(outputIn(cwd)).toBe('1\n2\n3\n4\n');
});

test('a run that has failed does not succeed when it is resumed at another parallelism', async () => {
  const files = {
    'p.js': PIPELINE,
    'p.yaml': 'pipeline: { on_error: fail }',
    'in.jsonl': `${RECORDS}{oops\n${RECORDS}`,
  };
  const cwd = project(files);
  for (const parallelism of ['1', '2']) {
    const { code, stderr } = await shardline(['emulate', ...FLAGS, '--parallelism', parallelism], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringContaining('step "in" failed: not valid JSON')]);
    expect(outputIn(cwd)).toBe('1\n2\n');
  }
});
