import { join } from 'node:path';
import { afterAll } from 'vitest';
import { openGateway } from '../../../dist/local/emulator/gateway.js';
import { embeddedKinesis } from '../../../dist/local/emulator/services/kinesis.js';
import { diskS3 } from '../../../dist/local/emulator/services/s3.js';
import { apiOf, call, jsonOf, operationOf } from '../../../dist/local/emulator/services/service.js';
import { project } from '../../support/cli.js';

const closers = [];

afterAll(async () => {
  for (const close of closers.splice(0).reverse()) await close();
});

/** Serves a function from request to response on loopback, until the test file ends. */
export async function serve(service) {
  const { url, close } = await openGateway(service, 0);
  closers.push(close);
  return url;
}

/** kinesalite with a stream named "s", and S3 with a bucket named "bucket". `faults` stand in front, by operation. */
export async function startServices(shards = 1) {
  const kinesis = embeddedKinesis(undefined, { bytesPerStream: Infinity, mayDrop: () => false });
  closers.push(kinesis.close);
  const s3 = diskS3(join(project(), 's3'));
  const faults = {};
  const requests = [];
  const direct = (operation, input) => call(kinesis.service, 'kinesis', operation, input);
  const describe = async () => (await direct('DescribeStream', { StreamName: 's' })).StreamDescription;
  const change = async (operation, input) => {
    await direct(operation, { StreamName: 's', ...input });
    while ((await describe()).StreamStatus !== 'ACTIVE') await new Promise((resolve) => setTimeout(resolve, 5));
  };
  await change('CreateStream', { ShardCount: shards });
  await s3({ method: 'PUT', url: '/bucket', headers: {}, body: Buffer.alloc(0) });

  const endpoint = await serve(async (request) => {
    if (apiOf(request) === 's3') {
      requests.push({ operation: 's3', input: request.url });
      return s3(request);
    }
    const [operation, input] = [operationOf(request), jsonOf(request)];
    requests.push({ operation, input });
    return (await faults[operation]?.(input)) ?? kinesis.service(request);
  });

  return {
    endpoint,
    faults,
    direct,
    change,
    requests: (operation) => requests.filter((it) => it.operation === operation).map((it) => it.input),
    putObject: (key, text) => s3({ method: 'PUT', url: `/bucket/${key}`, headers: {}, body: Buffer.from(text) }),
    /** Stores one record, in the open shard that owns this share of the hash range. */
    put: (text, at = 0) =>
      direct('PutRecord', {
        StreamName: 's',
        PartitionKey: 'k',
        ExplicitHashKey: hashKeyAt(at),
        Data: Buffer.from(text).toString('base64'),
      }),
    /** Every record, shard by shard. */
    async stored() {
      const records = [];
      for (const { ShardId } of (await describe()).Shards) {
        const start = await direct('GetShardIterator', { StreamName: 's', ShardId, ShardIteratorType: 'TRIM_HORIZON' });
        for (const { PartitionKey, Data } of (await direct('GetRecords', start)).Records) {
          records.push({ shard: ShardId, key: PartitionKey, text: Buffer.from(Data, 'base64').toString() });
        }
      }
      return records;
    },
  };
}

export const hashKeyAt = (share) => String((2n ** 128n * BigInt(Math.round(share * 100))) / 100n);
export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
