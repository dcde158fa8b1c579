import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Producer, ProducerError } from 'shardline/client';
import { expect, test } from 'vitest';
import { jsonError, jsonResponse } from '../../../dist/local/emulator/services/service.js';
import { parseJsonl, until } from '../../support/cli.js';
import { hashKeyAt, range, startServices } from './services.js';

const THROTTLED = { ErrorCode: 'ProvisionedThroughputExceededException', ErrorMessage: 'Rate exceeded' };

/** A PutRecords that refuses some entries, and stores the rest in reverse order, as Kinesis may. */
const unreliable = (aws, refuses) => async (input) => {
  const results = [];
  for (const [index, record] of [...input.Records.entries()].reverse()) {
    results[index] = refuses(record, index) ? THROTTLED : await aws.direct('PutRecord', { StreamName: 's', ...record });
  }
  return jsonResponse(200, { Records: results });
};

const textIn = async (aws) => (await aws.stored()).map(({ text }) => text).join('');

const keyed = (from, to) => range(from, to).map((n) => ({ k: `key-${n % 20}`, n }));

async function sendAll(producer, records) {
  for (const record of records) await producer.send(record);
  await producer.flush();
}

async function recordsByShard(aws) {
  const shards = {};
  for (const { shard, text } of await aws.stored()) shards[shard] = [...(shards[shard] ?? []), ...parseJsonl(text)];
  return shards;
}

/** The records in order, under the shard that the service itself now picks for an empty record with the same key. */
async function placedByKinesis(aws, records) {
  const Records = records.map(({ k }) => ({ PartitionKey: String(k), Data: '' }));
  const { Records: results } = await aws.direct('PutRecords', { StreamName: 's', Records });
  const shards = {};
  for (const [index, { ShardId }] of results.entries()) shards[ShardId] = [...(shards[ShardId] ?? []), records[index]];
  return shards;
}

const FIRST_SHARD = 'shardId-000000000000';
const split = (aws) => aws.change('SplitShard', { ShardToSplit: FIRST_SHARD, NewStartingHashKey: hashKeyAt(0.4) });

const warnings = [];
process.on('warning', ({ name, message }) => name === 'ShardlineWarning' && warnings.push(message));

test.concurrent('records without a key are packed into one Kinesis record, in order, with big integers whole', async () => {
  const aws = await startServices(4);
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's' });
  for (const record of [{ id: 2n ** 64n + 1n }, 'é\n', null]) await producer.send(record);
  await producer.flush();
  expect((await aws.stored()).map(({ text }) => text)).toEqual(['{"id":18446744073709551617}\n"é\\n"\nnull\n']);
  expect(aws.requests('ListShards')).toEqual([]);
});

test.concurrent('a record goes out without a flush, and is sent as it was when it was given', async () => {
  const aws = await startServices();
  const record = { n: 1 };
  await new Producer({ endpoint: aws.endpoint, stream: 's' }).send(record);
  record.n = 2;
  expect(await until(() => textIn(aws))).toBe('{"n":1}\n');
});

test.concurrent('when entries 2 and 4 of 5 are throttled, only those are sent again', async () => {
  // Of 32 shards, these five keys have one each.
  const aws = await startServices(32);
  aws.faults.PutRecords = unreliable(aws, (_, index) => aws.requests('PutRecords').length === 1 && index % 2 === 1);
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k' });
  for (const k of 'abcde') await producer.send({ k });
  await producer.flush();
  const keys = aws.requests('PutRecords').map(({ Records }) => Records.map((it) => it.PartitionKey).join(''));
  expect(keys).toEqual(['abcde', 'bd']);
  expect(await aws.stored()).toHaveLength(5);
});

test.concurrent("each shard's records are stored once and in order, though requests are reordered and partly refused", async () => {
  const keys = fc.array(fc.integer({ min: 0, max: 7 }), { minLength: 60, maxLength: 120 });
  const property = fc.asyncProperty(keys, fc.infiniteStream(fc.nat(3)), async (allocated, dice) => {
    const aws = await startServices(2);
    aws.faults.PutRecords = unreliable(aws, () => dice.next().value === 1);
    const producer = new Producer({
      endpoint: aws.endpoint,
      stream: 's',
      partitionBy: 'k',
      maxBufferBytes: 300,
      lingerMs: 0,
    });
    const records = allocated.map((k, n) => ({ k, n }));
    for (const record of records) await producer.send(record);
    await producer.flush();
    expect(await recordsByShard(aws)).toEqual(await placedByKinesis(aws, records));
  });
  await fc.assert(property, { seed: 5, numRuns: 4, endOnFailure: true });
});

test.concurrent('the keys of a shard share one Kinesis record, and a big record keeps its place among them', async () => {
  const aws = await startServices(3);
  const records = [...keyed(0, 100), { k: 'ключ', pad: 'x'.repeat(2 ** 20 - 100) }, ...keyed(100, 200)];
  await sendAll(new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k', lingerMs: 60_000 }), records);
  expect(aws.requests('PutRecords')[0].Records).toHaveLength(3);
  expect(await recordsByShard(aws)).toEqual(await placedByKinesis(aws, records));
});

test.concurrent('while one shard is throttled, the others do not run ahead of it', async () => {
  const aws = await startServices(2);
  aws.faults.PutRecords = unreliable(aws, (record) => record.PartitionKey === 'b');
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k' });
  for (const k of 'ab') await producer.send({ k });
  await until(() => aws.requests('PutRecords').length > 0);
  await producer.send({ k: 'a', n: 2 });
  const tries = aws.requests('PutRecords').length;
  await until(() => aws.requests('PutRecords').length >= tries + 2);
  expect(await textIn(aws)).toBe('{"k":"a"}\n');
  aws.faults.PutRecords = undefined;
  await producer.flush();
  expect(await textIn(aws)).toBe('{"k":"a"}\n{"k":"a","n":2}\n{"k":"b"}\n');
});

test.concurrent('a listing that comes in pages, and fails at first, still places every key', async () => {
  const aws = await startServices(4);
  const { Shards } = await aws.direct('ListShards', { StreamName: 's' });
  aws.faults.ListShards = ({ NextToken }) => {
    if (aws.requests('ListShards').length <= 3) return jsonError(500, 'InternalFailure', 'oops');
    return jsonResponse(
      200,
      NextToken ? { Shards: Shards.slice(2) } : { Shards: Shards.slice(0, 2), NextToken: 'more' },
    );
  };
  await sendAll(new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k' }), keyed(0, 60));
  expect(await recordsByShard(aws)).toEqual(await placedByKinesis(aws, keyed(0, 60)));
});

test.concurrent('after a split and after a merge, each key goes to its new shard', async () => {
  const aws = await startServices();
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k' });
  const merge = () =>
    aws.change('MergeShards', { ShardToMerge: 'shardId-000000000001', AdjacentShardToMerge: 'shardId-000000000002' });
  const expected = {};
  for (const [round, reshard] of [() => {}, split, merge].entries()) {
    await reshard(aws);
    const records = keyed(round * 40, round * 40 + 40);
    await sendAll(producer, records);
    Object.assign(expected, await placedByKinesis(aws, records));
  }
  expect(Object.keys(expected)).toHaveLength(4);
  expect(await recordsByShard(aws)).toEqual(expected);
});

test.concurrent('a split under a request is reported, loses and repeats nothing, and misplaces no later record', async () => {
  const aws = await startServices();
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k', lingerMs: 60_000 });
  aws.faults.PutRecords = async () => {
    aws.faults.PutRecords = undefined;
    for (const record of keyed(20, 60)) await producer.send(record);
    await split(aws);
  };
  await sendAll(producer, keyed(0, 20));
  await producer.flush();

  const stored = await recordsByShard(aws);
  const expected = await placedByKinesis(aws, keyed(20, 60));
  const [carrier] = Object.keys(await placedByKinesis(aws, keyed(0, 1)));
  expect(stored).toEqual({ ...expected, [carrier]: [...keyed(0, 20), ...expected[carrier]] });
  expect(warnings.filter((message) => message.includes('resharded'))).toEqual([
    expect.stringContaining(`20 records were on their way to ${FIRST_SHARD}. They are all stored in ${carrier}`),
  ]);
});

test.concurrent('denied ListShards, it warns once, keeps order for each key, and stays within 500 records and 5 MiB', async () => {
  const aws = await startServices(2);
  aws.faults.ListShards = () => jsonError(400, 'AccessDeniedException', 'not authorized');
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k', lingerMs: 60_000 });
  const big = range(0, 8).map((n) => ({ k: n % 7, n, pad: 'é'.repeat(450_000) }));
  const small = range(8, 1208).map((n) => ({ k: n % 600, n }));
  await sendAll(producer, big);
  await sendAll(producer, small);

  expect(aws.requests('ListShards')).toHaveLength(1);
  expect(warnings.filter((message) => message.includes('kinesis:ListShards is denied'))).toHaveLength(1);
  for (const { Records: records } of aws.requests('PutRecords')) {
    expect(records.length).toBeLessThanOrEqual(500);
    expect(records.reduce((sum, it) => sum + Buffer.byteLength(it.Data, 'base64'), 0)).toBeLessThan(5 * 2 ** 20);
    expect(new Set(records.map((it) => it.PartitionKey)).size).toBe(records.length);
  }
  const stored = (await aws.stored()).flatMap(({ key, text }) => parseJsonl(text).map(({ n }) => [Number(key), n]));
  const byKey = (pairs) => pairs.toSorted(([a], [b]) => a - b);
  expect(byKey(stored)).toEqual(byKey([...big, ...small].map(({ k, n }) => [k, n])));
});

test.concurrent('send waits while the buffer is full', async () => {
  const aws = await startServices();
  let isOpen = false;
  aws.faults.PutRecords = () => until(() => isOpen).then(() => undefined);
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', maxBufferBytes: 1000 });
  let taken = 0;
  const sending = (async () => {
    for (; taken < 100; taken++) await producer.send('x'.repeat(97));
  })();
  await until(() => aws.requests('PutRecords').length > 0);
  await sleep(50);
  expect(taken).toBe(9);
  isOpen = true;
  await sending;
  await producer.flush();
  expect(await textIn(aws)).toHaveLength(10_000);
});

test.concurrent('a flush is not held up by records of other keys that were sent after it', async () => {
  const aws = await startServices();
  aws.faults.PutRecords = unreliable(aws, (record) => record.PartitionKey === 'stuck');
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k', retryForMs: 2000 });
  await producer.send({ k: 'a' });
  const flushed = producer.flush();
  await producer.send({ k: 'stuck' });
  await flushed;
  expect(await textIn(aws)).toBe('{"k":"a"}\n');
  aws.faults.PutRecords = undefined;
  await producer.flush();
});

test.concurrent('a request that fails as a whole, for longer than the SDK retries, is still delivered', async () => {
  const aws = await startServices();
  aws.faults.PutRecords = () => {
    const tries = aws.requests('PutRecords').length;
    if (tries <= 3) throw new Error('the connection breaks');
    return tries <= 6 ? jsonError(500, 'InternalFailure', 'oops') : undefined;
  };
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's' });
  await producer.send(1);
  await producer.flush();
  expect(await textIn(aws)).toBe('1\n');
});

test.concurrent('a producer that gives up hands back what is unsent, and lets nothing overtake it', async () => {
  const aws = await startServices(2);
  aws.faults.PutRecords = unreliable(aws, (record) => record.PartitionKey === 'b');
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k', retryForMs: 100 });
  for (const k of 'abb') await producer.send({ k });
  const error = await producer.flush().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ProducerError);
  expect(error.message).toContain('ProvisionedThroughputExceededException');
  expect(error.unsent).toEqual(['{"k":"b"}', '{"k":"b"}']);

  aws.faults.PutRecords = undefined;
  await expect(producer.send({ k: 'b', n: 3 })).rejects.toHaveProperty('unsent.length', 3);
  expect(await textIn(aws)).toBe('{"k":"a"}\n');
});

test.concurrent('a stream that does not exist is reported without retries', async () => {
  const aws = await startServices();
  const producer = new Producer({ endpoint: aws.endpoint, stream: 'nowhere' });
  await producer.send(1);
  await expect(producer.flush()).rejects.toThrow(/stream "nowhere" \(1 unsent\).*not found/);
  expect(aws.requests('PutRecords')).toHaveLength(1);
});

test.concurrent('keys that Kinesis would refuse are hashed, and a missing key is null', async () => {
  const aws = await startServices();
  const producer = new Producer({ endpoint: aws.endpoint, stream: 's', partitionBy: 'k' });
  for (const record of [{ k: '' }, { k: 'x'.repeat(300) }, {}, { k: null }, { k: 'user-1' }])
    await sendAll(producer, [record]);
  const hash = expect.stringMatching(/^[0-9a-f]{64}$/);
  expect((await aws.stored()).map(({ key }) => key)).toEqual([hash, hash, 'null', 'null', 'user-1']);
});

test.concurrent('a record that cannot be sent is refused alone', async () => {
  const aws = await startServices();
  const json = new Producer({ endpoint: aws.endpoint, stream: 's' });
  await expect(json.send('x'.repeat(2 ** 20))).rejects.toThrow('Kinesis takes at most');
  await expect(json.send({ call() {} })).rejects.toThrow('not plain data');
  await expect(json.send(undefined)).rejects.toThrow('undefined');
  await json.send(1);
  await json.flush();
  const text = new Producer({ endpoint: aws.endpoint, stream: 's', format: 'text' });
  await expect(text.send('two\nlines')).rejects.toThrow('without line breaks');
  await text.send('GET "/"');
  await text.flush();
  expect(await textIn(aws)).toBe('1\nGET "/"\n');
});

test.concurrent('bad options are refused when the producer is made', () => {
  expect(() => new Producer({})).toThrow('needs `stream`');
  expect(() => new Producer({ stream: 's', lingerMs: Number.NaN })).toThrow('lingerMs');
  expect(() => new Producer({ stream: 's', format: 'csv' })).toThrow("'jsonl' or 'text'");
});
