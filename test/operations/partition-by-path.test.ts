import { createHash } from 'node:crypto';
import { GetRecordsCommand, GetShardIteratorCommand, KinesisClient } from '@aws-sdk/client-kinesis';
import { Producer } from 'shardline/client';
import { beforeAll, expect, test } from 'vitest';
import { jsonl, parseJsonl } from '../support/cli.js';
import { emulated } from './emulated.js';

const PIPELINE = `
import { Pipeline } from 'shardline';
const pipeline = new Pipeline('pay');
const cards = pipeline.table('cards', { key: 'card.id', snapshots: true });
pipeline
  .source('put')
  .union('both', pipeline.source('produced'))
  .enrich('card', cards, { on: 'card.id', combine: (payment) => payment })
  .sink('out');
export default pipeline;`;

const CONFIG = `
pipeline:
  segments:
    - steps_config:
        put: { parallelism: 2 }
        produced: { parallelism: 2 }
`;

// The top-level `id` differs within a card, so a key made from the path's last name would scatter its payments.
const PAYMENTS = Array.from({ length: 40 }, (_, n) => ({ id: `p${n}`, card: { id: `card-${n % 8}`, used: n } }));

/** Kinesis gives each of two shards one half of the MD5 hashes. */
const shardOf = (key: string) => createHash('md5').update(key).digest()[0] >> 7;
const EXPECTED = [0, 1].map((shard) => PAYMENTS.filter(({ card }) => shardOf(card.id) === shard));

let pay: Awaited<ReturnType<typeof emulated>>;

async function recordsByShard(StreamName: string) {
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const kinesis = new KinesisClient({ endpoint: pay.endpoint, region: 'us-east-1', credentials });
  const read = async (ShardId: string) => {
    const start = new GetShardIteratorCommand({ StreamName, ShardId, ShardIteratorType: 'TRIM_HORIZON' });
    const { ShardIterator } = await kinesis.send(start);
    const { Records = [] } = await kinesis.send(new GetRecordsCommand({ ShardIterator }));
    return Records.flatMap(({ Data }) => parseJsonl(new TextDecoder().decode(Data)));
  };
  try {
    return await Promise.all(['shardId-000000000000', 'shardId-000000000001'].map(read));
  } finally {
    kinesis.destroy();
  }
}

beforeAll(async () => {
  expect(EXPECTED).not.toContainEqual([]);
  pay = await emulated({ 'p.ts': PIPELINE, 'p.yaml': CONFIG });
});

test('put --partition-by takes a path, and sends each record in order to the shard of its value', async () => {
  await pay.ok(['put', 'p.ts', '--source', 'put', '--partition-by', 'card.id'], jsonl(PAYMENTS));
  expect(await recordsByShard('pay-put')).toEqual(EXPECTED);
});

test("a producer's partitionBy takes a path, and picks the same shards", async () => {
  const producer = new Producer<(typeof PAYMENTS)[number]>({
    endpoint: pay.endpoint,
    stream: 'pay-produced',
    partitionBy: 'card.id',
  });
  for (const payment of PAYMENTS) await producer.send(payment);
  await producer.flush();
  expect(await recordsByShard('pay-produced')).toEqual(EXPECTED);
});

test('put warns of a field to partition by that no record has', async () => {
  const { stderr } = await pay.ok(['put', 'p.ts', '--source', 'put', '--partition-by', 'card.no'], jsonl(PAYMENTS));
  expect(stderr).toContain('No record has "card.no"');
});

test('put refuses a snapshot in which no row has the key, as that would empty the table', async () => {
  const { code, stderr } = await pay.run(['put', 'p.ts', '--source', 'cards'], jsonl([{ card: { code: 1 } }]));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/no row has the key "card.id"\.\s+Table "cards" keeps/)]);
});
