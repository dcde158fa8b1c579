import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Producer, readSink } from 'shardline/client';
import { expect, test } from 'vitest';
import { jsonl, project, shardline } from '../support/cli.js';
import { emulated } from './emulated.js';

const PIPELINE = `
import { Pipeline, tumbling } from 'shardline';
const pipeline = new Pipeline('tally');
pipeline
  .source('keys', { eventTime: 't' })
  .aggregate('count', { partitionBy: 'k', window: tumbling(10), fields: (a) => ({ n: a.count() }) })
  .map('text', ({ k, n }) => k + n)
  .sink('counts');
export default pipeline;`;

test('open windows pass from emulate over files to a served pipeline, through S3 and back, and on to run', async () => {
  const files = { 'p.ts': PIPELINE, 'p.yaml': 'pipeline: { runner_idle_time: -1 }' };
  const cwd = project({
    ...files,
    'a.jsonl': jsonl([
      { k: 'a', t: 1 },
      { k: 'a', t: 11 },
      { k: 'b', t: 12 },
    ]),
  });
  const backfill = await shardline(['emulate', 'p.ts', '--input', 'a.jsonl', '--savepoint', 'history'], { cwd });
  expect(backfill).toMatchObject({ code: 0, stdout: '"a1"\n' });

  const live = await emulated(files, ['--from-savepoint', join(cwd, 'history'), '--savepoint', join(cwd, 'last')]);
  const outputs = readSink({ endpoint: live.endpoint, stream: 'tally-counts', from: 0 });
  const next = async () => (await outputs.next()).value?.data;
  const producer = new Producer({ endpoint: live.endpoint, stream: 'tally-keys' });
  const send = (k: string, t: number) => producer.send({ k, t }).then(() => producer.flush());
  const place = 's3://shardline-tally-blobs/kept/';
  await live.ok(['savepoint', 'tally', place]);
  await send('a', 13);
  await send('c', 21);
  expect([await next(), await next()]).toEqual(['a2', 'b1']);

  expect((await live.ok(['restore', 'p.ts', place])).stderr).toContain('1 shard will be read again');
  expect([await next(), await next()]).toEqual(['a2', 'b1']);
  await outputs.return();
  live.emulator.child.kill('SIGINT');
  expect((await live.emulator.exited).code).toBe(0);

  const stdin = jsonl([{ k: 'c', t: 22 }]);
  await shardline(['run', 'p.ts', '--from-savepoint', 'last', '--output', 'out.jsonl'], { cwd, stdin });
  expect(readFileSync(join(cwd, 'out.jsonl'), 'utf8')).toBe('"c2"\n');
});
