import { expect, test } from 'vitest';
import { jsonl, project, startShardline } from '../../support/cli.js';

const FILES = {
  'p.ts': `import { Pipeline } from 'shardline';
const pipeline = new Pipeline('p');
pipeline.source('in').filter('print', (it) => !process.env.PRINT || !console.log(it)).sink('out');
export default pipeline;`,
  'in.jsonl': jsonl(Array.from({ length: 200 }, (_, n) => ({ n }))),
};

test.each([
  ['run', 'the output', [], {}],
  ['run', "the pipeline's printing", ['--output', 'out.jsonl'], { PRINT: '1' }],
  ['emulate', 'the output', [], {}],
  ['emulate', "the pipeline's printing", ['--output', 'out.jsonl'], { PRINT: '1' }],
])('%s says one line when nothing reads %s', async (command, _, args, env) => {
  const running = startShardline([command, 'p.ts', '--input', 'in.jsonl', '--parallelism', '2', ...args], {
    cwd: project(FILES),
    env,
  });
  running.child.stdout.destroy();
  expect(await running.exited).toMatchObject({
    code: 1,
    stderr: 'error: Cannot write to standard output: the program reading it has closed the pipe.\n',
  });
});
