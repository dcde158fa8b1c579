import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fixture, type Json, newDirectory, newFile } from './synth.js';

/** Runs an app as the cdk command does. */
function runApp(args: string[], context: Record<string, string> = {}, validation = false) {
  const outdir = newDirectory();
  const env = {
    ...process.env,
    CDK_VALIDATION: String(validation),
    CDK_OUTDIR: outdir,
    CDK_CONTEXT_JSON: JSON.stringify(context),
  };
  const { status, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  const streams = (stack: string) => {
    expect(status, stderr).toBe(0);
    return Object.values<Json>(JSON.parse(readFileSync(join(outdir, `${stack}.template.json`), 'utf8')).Resources)
      .filter(({ Type }) => Type === 'AWS::Kinesis::Stream')
      .map(({ Properties }) => `${Properties.Name.replace(/-[0-9a-f]{8}-/, '-PLAN-')} ${Properties.ShardCount}`);
  };
  return { status, stderr, streams };
}

const rootApp = JSON.parse(readFileSync('cdk.json', 'utf8')).app.split(' ').slice(1);

it('the root app synthesizes the suspects example by default, without a warning', () => {
  const { stderr, streams } = runApp(rootApp, {}, true);
  expect(stderr).toBe('');
  expect(streams('shardline-suspects')).toEqual([
    'suspects-logs 1',
    'suspects-suspects 1',
    'suspects-PLAN-sums 4',
    'suspects-PLAN-merge 1',
  ]);
});

it('the root app reports a bad config in one line, without a stack trace', () => {
  const config = newFile('bad.yaml', 'pipeline:\n  paralelism: 2\n');
  const { status, stderr } = runApp(rootApp, { pipeline: fixture('two-keys.ts'), config });
  expect(status).toBe(2);
  expect(stderr).toMatch(/bad\.yaml:2: .*parallelism/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it('a CommonJS app can use the construct, on a pipeline that awaits and leaves a timer running', () => {
  const entry = newFile(
    'p.mjs',
    `import { Pipeline } from 'shardline';
     const pipeline = new Pipeline(await Promise.resolve('slow'));
     setInterval(() => {}, 1000);
     pipeline.source('in').sink('out');
     export default pipeline;`,
  );
  const app = `
    const { App, Stack } = require('aws-cdk-lib');
    const { ShardlinePipeline } = require('shardline/cdk');
    new ShardlinePipeline(new Stack(new App(), 'Old'), 'P', { entry: ${JSON.stringify(entry)}, deploymentName: 'cjs' });`;
  expect(runApp(['--input-type=commonjs', '--eval', app]).streams('Old')).toEqual(['cjs-in 1', 'cjs-out 1']);
});
