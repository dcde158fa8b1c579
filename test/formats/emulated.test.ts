import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { KinesisClient, PutRecordCommand } from '@aws-sdk/client-kinesis';
import { expect, test } from 'vitest';
import { parseJsonl, project, startShardline, until } from '../support/cli.js';
import { aggregate } from './kinesis-records.js';

// AWS's KPL library finds Node's Buffer through eval, which a bundler can break without an error.
test('the Lambda bundle unpacks gzip and KPL records, and refuses a truncated one', async () => {
  const cwd = project({
    'p.js': `import { Pipeline } from 'shardline';
      const pipeline = new Pipeline('copy');
      pipeline.source('in').sink('out');
      export default pipeline;`,
  });
  const running = startShardline(['emulate', 'p.js', '--port', '0', '--dead-letters', 'dead.jsonl'], { cwd });
  await until(() => running.stderr.includes('Ready.'));
  const client = new KinesisClient({ endpoint: /http:\/\/127\.0\.0\.1:\d+/.exec(running.stderr)?.[0] });
  const truncated = gzipSync('5').subarray(0, -5);
  for (const Data of [truncated, Buffer.from('1'), gzipSync('2'), aggregate(gzipSync('3'), gzipSync('4'))]) {
    await client.send(new PutRecordCommand({ StreamName: 'copy-in', PartitionKey: 'k', Data }));
  }
  client.destroy();
  await until(() => running.stdout.includes('2\n'));
  running.child.kill('SIGTERM');
  expect(await running.exited).toMatchObject({ code: 3, stdout: '1\n2\n3\n4\n' });
  expect(parseJsonl(readFileSync(join(cwd, 'dead.jsonl'), 'utf8'))).toMatchObject([
    { code: 'unreadable', record: truncated.toString('base64'), origin: { shard: 'shardId-000000000000' } },
  ]);
});
