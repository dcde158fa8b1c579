import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PutRecordCommand } from '@aws-sdk/client-kinesis';
import { ListBucketsCommand } from '@aws-sdk/client-s3';
import { expect, it } from 'vitest';
import { makeClients } from '../../dist/connectors/aws/clients.js';
import { s3Blobs } from '../../dist/connectors/s3/blobs.js';
import { remoteService } from '../../dist/local/emulator/services/remote.js';
import { logs } from '../../examples/suspects/generate.js';
import { splitShard, startServices } from '../local/emulator/services.js';
import { twoKeys } from '../local/emulator/two-keys.js';
import { jsonl, project, shardline, startShardline, until } from '../support/cli.js';

const endpoint = process.env.LOCALSTACK_URL;
if (!endpoint) throw new Error('Run this suite with .ci/localstack.sh, which starts LocalStack.');
const clients = makeClients({ endpoint });
const env = { AWS_ENDPOINT_URL_DYNAMODB: (await startServices()).url };

async function objects(bucket: RegExp, prefix: string): Promise<string> {
  const { Buckets = [] } = await clients.s3.send(new ListBucketsCommand({}));
  const blobs = s3Blobs(clients, String(Buckets.find(({ Name }) => bucket.test(String(Name)))?.Name));
  const contents = await Promise.all((await blobs.list(prefix)).map((name) => blobs.get(name)));
  return Buffer.concat(contents as Uint8Array[]).toString();
}

it('runs a file through a shuffle under chaos, with its state and dead letters in S3', async () => {
  const cwd = project({ 'p.ts': twoKeys('files'), 'in.jsonl': `${jsonl([...logs(4000)])}{oops\n` });
  const args = ['p.ts', '--input', 'in.jsonl'];
  const expected = await shardline(['run', ...args, '--sequential', '--dead-letters', 'dead.jsonl'], { cwd });
  const flags = ['--endpoint', endpoint, '--chaos', '3', '--batch-size', '1000', '--state-dir', 'state'];
  const { code, stdout, stderr } = await shardline(['emulate', ...args, ...flags], { cwd, env });

  expect(code, stderr).toBe(3);
  expect(stderr).toContain('4,001 records in, 4,000 out');
  expect(stdout).toBe(expected.stdout);
  expect(await objects(/^shardline-files-/, 'dead-letters/')).toBe(readFileSync(join(cwd, 'dead.jsonl'), 'utf8'));
  expect((await objects(/^shardline-files-/, 'lanes/')).length).toBeGreaterThan(0);
});

it('serves a producer that writes straight to LocalStack, across a shard split, into an S3 sink', async () => {
  const entries = [...logs(600)];
  const cwd = project({
    'p.ts': twoKeys('live'),
    'p.yaml': 'pipeline:\n  segments:\n    - steps_config:\n        out: { type: s3 }\n',
  });
  const expected = (await shardline(['run', 'p.ts', '--sequential'], { cwd, stdin: jsonl(entries) })).stdout;
  const running = startShardline(['emulate', 'p.ts', '--endpoint', endpoint], { cwd, env });
  await until(() => running.stderr.includes('Ready.') || running.child.exitCode !== null);

  for (let at = 0; at < entries.length; at += 50) {
    if (at === 300) await splitShard(remoteService(new URL(endpoint)).service, 'live-logs');
    const Data = Buffer.from(jsonl(entries.slice(at, at + 50)));
    await clients.kinesis.send(new PutRecordCommand({ StreamName: 'live-logs', PartitionKey: 'one', Data }));
  }
  await until(() => running.stdout.length >= expected.length || running.child.exitCode !== null);
  running.child.kill('SIGINT');

  expect(await running.exited).toMatchObject({ code: 0, stdout: expected });
  expect(await objects(/^shardline-live-/, 'out/')).toBe(expected);
});
