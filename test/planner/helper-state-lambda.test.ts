import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { ShardlinePipeline } from 'shardline/cdk';
import { expect, test } from 'vitest';
import { project, shardline } from '../support/cli.js';

const cwd = project({
  'p.js': `import { Pipeline } from 'shardline';
    let calls = 0;
    const nextId = () => ++calls;
    const pipeline = new Pipeline('test');
    pipeline.source('in').map('id', (r) => ({ ...r, n: nextId() })).sink('out');
    export default pipeline;`,
  'in.jsonl': '{"a":1}\n',
});
const WARNING = 'Step "id" keeps hidden state: it changes `calls` .through `nextId`.*in a scan';

test('emulate warns of state behind a helper, and runs', async () => {
  const { code, stdout, stderr } = await shardline(['emulate', 'p.js', '--input', 'in.jsonl'], { cwd });
  expect(stderr).toMatch(new RegExp(`WARNING: ${WARNING}`));
  expect({ code, stdout }).toEqual({ code: 0, stdout: '{"a":1,"n":1}\n' });
});

test('synthesis warns of state behind a helper', () => {
  const stack = new Stack(new App({ outdir: join(cwd, 'cdk.out') }), 'Test');
  new ShardlinePipeline(stack, 'Pipeline', { entry: join(cwd, 'p.js') });
  Annotations.fromStack(stack).hasWarning('/Test/Pipeline', Match.stringLikeRegexp(WARNING));
});
