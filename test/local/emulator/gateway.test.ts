import { readdirSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import {
  GetRecordsCommand,
  GetShardIteratorCommand,
  type GetShardIteratorInput,
  KinesisClient,
  PutRecordCommand,
} from '@aws-sdk/client-kinesis';
import { ListObjectsV2Command } from '@aws-sdk/client-s3';
import { expect, it } from 'vitest';
import { s3Blobs } from '../../../dist/connectors/s3/blobs.js';
import { openGateway } from '../../../dist/local/emulator/gateway.js';
import { ShardReader } from '../../../dist/local/emulator/lambda/shard-reader.js';
import { emulatedDeployment, Resources } from '../../../dist/local/emulator/resources.js';
import { embeddedKinesis } from '../../../dist/local/emulator/services/kinesis.js';
import { emulatorUrl } from '../../../dist/local/emulator/services/remote.js';
import { diskS3 } from '../../../dist/local/emulator/services/s3.js';
import { call } from '../../../dist/local/emulator/services/service.js';
import { project } from '../../support/cli.js';
import { startServices } from './services.js';

const { url, clients, service, resources, deployment } = await startServices();
const ShardId = 'shardId-000000000000';

async function read(kinesis: KinesisClient, start: Omit<GetShardIteratorInput, 'ShardId'>, Limit?: number) {
  const { ShardIterator } = await kinesis.send(new GetShardIteratorCommand({ ShardId, ...start }));
  return kinesis.send(new GetRecordsCommand({ ShardIterator, Limit }));
}

it("serves the SDK's default HTTP/2 client and an HTTP/1.1 client on one port, by name or ARN", async () => {
  await resources.createStreams([{ stream: 'both', shards: 1 }]);
  const http2 = new KinesisClient({ endpoint: url });
  expect(http2.config.requestHandler.metadata?.handlerProtocol).toBe('h2');
  const large = Buffer.alloc(1_000_000, 'x');
  await http2.send(new PutRecordCommand({ StreamName: 'both', PartitionKey: 'k', Data: large }));
  const StreamARN = 'arn:aws:kinesis:us-east-1:000000000000:stream/both';
  await clients.kinesis.send(new PutRecordCommand({ StreamARN, PartitionKey: 'k', Data: Buffer.from('y') }));

  const all = await read(http2, { StreamName: 'both', ShardIteratorType: 'TRIM_HORIZON' });
  expect(all.Records?.map(({ Data }) => Data?.length)).toEqual([1_000_000, 1]);
  expect(all.MillisBehindLatest).toBe(0);
  const cut = await read(clients.kinesis, { StreamName: 'both', ShardIteratorType: 'TRIM_HORIZON' }, 1);
  expect(cut.MillisBehindLatest).toBeGreaterThan(0);
  const now = await read(http2, { StreamName: 'both', ShardIteratorType: 'AT_TIMESTAMP', Timestamp: new Date() });
  expect(now.Records).toEqual([]);
});

it.each([
  [{}, 200],
  [{ origin: 'http://page.test' }, 403],
  [{ host: 'page.test' }, 403],
])('answers a request with the headers %j with %i', async (headers, status) => {
  const answer = await new Promise((resolve) => {
    request(`${url}/${deployment.bucket}?list-type=2`, { headers }, (reply) =>
      resolve(reply.resume().statusCode),
    ).end();
  });
  expect(answer).toBe(status);
});

it('says which option to change when its port is taken', async () => {
  await expect(openGateway(service, Number(new URL(url).port))).rejects.toThrow(/in use. Choose another with --port/);
});

it("keeps an object inside its bucket's folder, whatever its key", async () => {
  const root = project();
  const s3 = diskS3(join(root, 's3'));
  const put = async (url: string) => (await s3({ method: 'PUT', url, headers: {}, body: Buffer.from('x') })).status;
  const statuses = [
    await put('/bucket'),
    await put('/bucket/../../out'),
    await put('/bucket/..%2Fout'),
    await put('/../out'),
  ];
  expect(statuses).toEqual([200, 200, 200, 400]);
  expect([readdirSync(root), readdirSync(join(root, 's3'))]).toEqual([['s3'], ['bucket']]);
});

it('lists objects and folders a page at a time', async () => {
  const { bucket: Bucket } = deployment;
  for (const key of ['d/1', 'd/2', 'd/a/1', 'd/a/2', 'd/b/1'])
    await s3Blobs(clients, Bucket).put(key, Buffer.from('x'));
  const query = { Bucket, Prefix: 'd/', Delimiter: '/', StartAfter: 'd/1', MaxKeys: 2 };
  const first = await clients.s3.send(new ListObjectsV2Command(query));
  expect(first).toMatchObject({ Contents: [{ Key: 'd/2' }], CommonPrefixes: [{ Prefix: 'd/a/' }], IsTruncated: true });
  const rest = new ListObjectsV2Command({ ...query, ContinuationToken: first.NextContinuationToken });
  expect(await clients.s3.send(rest)).toMatchObject({ CommonPrefixes: [{ Prefix: 'd/b/' }], IsTruncated: false });
});

it('drops the oldest records of a stream that has outgrown its retention, but none that is still needed', async () => {
  let isNeeded = true;
  const kinesis = embeddedKinesis(undefined, { bytesPerStream: 2500, mayDrop: () => !isNeeded });
  await new Resources(kinesis.service, emulatedDeployment('p')).createStreams([{ stream: 's', shards: 1 }]);
  const put = (PartitionKey: string) =>
    call(kinesis.service, 'kinesis', 'PutRecord', { StreamName: 's', PartitionKey, Data: 'A'.repeat(1000) });
  const kept = async () => {
    const { records } = await new ShardReader(kinesis.service, { StreamName: 's', ShardId }, undefined).batch(10);
    return records.map(({ PartitionKey }) => PartitionKey).join('');
  };
  for (const key of 'abcd') await put(key);
  expect(await kept()).toBe('abcd');
  isNeeded = false;
  await put('e');
  expect(await kept()).toBe('de');
});

it('tells an address of AWS from that of an emulator by its text alone', () => {
  for (const host of [
    'kinesis.us-east-1.amazonaws.com',
    'S3.AMAZONAWS.COM.',
    'dynamodb.eu-west-1.api.aws',
    '169.254.1.1',
  ]) {
    expect(() => emulatorUrl(`http://${host}`, '--endpoint')).toThrow(/emulate never calls AWS/);
  }
  expect(emulatorUrl('http://localstack:4566', '--endpoint').host).toBe('localstack:4566');
});
