import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { GapError, readSink } from 'shardline/client';
import { describe, expect, test } from 'vitest';
import { sinkRecords } from '../../../dist/connectors/kinesis/records.js';
import { jsonError, jsonOf, jsonResponse, operationOf } from '../../../dist/local/emulator/services/service.js';
import { hashKeyAt, range, serve, startServices } from './services.js';

const lines = (...numbers) => numbers.map((seq) => `{"seq":${seq},"data":{"n":${seq}}}\n`).join('');

async function all(options) {
  const outputs = [];
  for await (const output of readSink({ follow: false, ...options })) outputs.push(output);
  return outputs;
}

const numbers = async (options) => (await all(options)).map(({ seq }) => seq);

describe.concurrent('a Kinesis sink', () => {
  const start = async (shards) => {
    const aws = await startServices(shards);
    return { aws, sink: { endpoint: aws.endpoint, stream: 's' } };
  };

  test('gives each output once and in order, however its records are repeated, shuffled and spread', async () => {
    const runs = range(0, 10).map((run) => range(run * 3, run * 3 + 3));
    const shuffled = fc.shuffledSubarray([...runs, ...runs.slice(2, 7)], { minLength: 15 });
    const property = fc.asyncProperty(
      shuffled,
      fc.infiniteStream(fc.nat(99)),
      fc.nat(30),
      async (order, dice, from) => {
        const { aws, sink } = await start(3);
        for (const run of order) await aws.put(lines(...run), dice.next().value / 100);
        expect(await all({ ...sink, from })).toEqual(range(from, 30).map((seq) => ({ seq, data: { n: seq } })));
      },
    );
    await fc.assert(property, { seed: 11, numRuns: 10, endOnFailure: true });
  });

  test('keeps big integers, and joins an output that is larger than a Kinesis record', async () => {
    const { aws, sink } = await start(2);
    const long = 'é'.repeat(600_000);
    const records = sinkRecords({
      first: 0,
      series: undefined,
      bytes: Buffer.from(`{"id":18446744073709551617}\n"${long}"\n`),
    });
    for (const [index, { data }] of records.reverse().entries()) await aws.put(data, (index % 2) * 0.9);
    expect((await all(sink)).map(({ data }) => data)).toEqual([{ id: 2n ** 64n + 1n }, long]);
  });

  test('is followed through a split and a merge of its shards, until the signal', async () => {
    const { aws, sink } = await start(1);
    const stop = new AbortController();
    const steps = {
      async 0() {
        await aws.put(lines(1));
        await aws.change('SplitShard', { ShardToSplit: 'shardId-000000000000', NewStartingHashKey: hashKeyAt(0.5) });
        await aws.put(lines(3), 0.1);
        await aws.put(lines(1, 2), 0.9);
      },
      async 3() {
        await aws.change('MergeShards', {
          ShardToMerge: 'shardId-000000000001',
          AdjacentShardToMerge: 'shardId-000000000002',
        });
        await aws.put(lines(3, 4));
      },
      4: () => setTimeout(() => stop.abort(), 50),
    };
    await aws.put(lines(0));
    const seen = [];
    for await (const { seq } of readSink({ ...sink, signal: stop.signal })) {
      seen.push(seq);
      await steps[seq]?.();
    }
    expect(seen).toEqual([0, 1, 2, 3, 4]);
    expect(await numbers(sink)).toEqual([0, 1, 2, 3, 4]);
  });

  test('is read on after an expired iterator and through throttling', async () => {
    const { aws, sink } = await start(1);
    await aws.put(lines(0));
    const faults = ['ExpiredIteratorException', ...Array(4).fill('ProvisionedThroughputExceededException')];
    const reader = readSink(sink);
    expect((await reader.next()).value.seq).toBe(0);
    aws.faults.GetRecords = () => (faults.length > 0 ? jsonError(400, faults.shift(), 'no') : undefined);
    await aws.put(lines(1));
    expect((await reader.next()).value.seq).toBe(1);
    expect(aws.requests('GetShardIterator').at(-1).ShardIteratorType).toBe('AFTER_SEQUENCE_NUMBER');
    await reader.return();
  });

  test('waits for an output that comes late, and never passes over one in silence', async () => {
    const { aws, sink } = await start(1);
    await aws.put(lines(0, 3));
    expect(await numbers(sink)).toEqual([0]);
    for (const limit of [{ gapTimeoutMs: 0 }, { maxBufferBytes: 10 }]) {
      const error = await all({ ...sink, ...limit }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(GapError);
      expect(error.gap).toEqual({ from: 1, to: 3 });
    }
    const gaps = [];
    expect(await numbers({ ...sink, gapTimeoutMs: 0, onGap: (gap) => gaps.push(gap) })).toEqual([0, 3]);
    expect(gaps).toEqual([{ from: 1, to: 3 }]);
    await aws.put(lines(1, 2));
    expect(await numbers({ ...sink, gapTimeoutMs: 0 })).toEqual([0, 1, 2, 3]);
  });

  test('starts at the oldest output that is left, unless an expired one was asked for', async () => {
    const { aws, sink } = await start(1);
    await aws.put(lines(8, 7));
    expect(await numbers({ ...sink, gapTimeoutMs: 0 })).toEqual([7, 8]);
    await expect(all({ ...sink, gapTimeoutMs: 0, from: 5 })).rejects.toThrow('outputs 5 to 6 are missing');
  });

  test('is in order lane by lane under ordering: none, and resumes from a number for each', async () => {
    const { aws, sink } = await start(1);
    const stored = ['a1', 'b0', 'a0', 'b0', 'b1'];
    await aws.put(stored.map(([lane, seq]) => `{"seq":${seq},"lane":"${lane}","data":0}\n`).join(''));
    const read = async (from) => (await all({ ...sink, from })).map(({ lane, seq }) => lane + seq);
    expect(await read(undefined)).toEqual(['b0', 'a0', 'a1', 'b1']);
    expect(await read({ b: 1 })).toEqual(['a0', 'a1', 'b1']);
    await expect(read(1)).rejects.toThrow('numbered per lane');
  });

  test('says so when the stream holds something else', async () => {
    const { aws, sink } = await start(1);
    await aws.put('{"n":1}');
    await expect(all(sink)).rejects.toThrow('no Shardline sink wrote');
  });
});

/** Shards of records with made-up arrival times, which no emulator can hold. An iterator is "shard:place". */
async function scriptedStream(shards, pageRecords) {
  const served = [];
  const answers = {
    ListShards: () => ({ Shards: shards.map((_, shard) => ({ ShardId: String(shard) })) }),
    GetShardIterator: ({ ShardId, Timestamp = 0 }) => ({
      ShardIterator: `${ShardId}:${shards[ShardId].filter(({ atS }) => atS < Timestamp).length}`,
    }),
    GetRecords({ ShardIterator, Limit }) {
      const [shard, laneRef] = ShardIterator.split(':').map(Number);
      const page = shards[shard].slice(laneRef, laneRef + Math.min(Limit, pageRecords));
      served.push(...page);
      return {
        Records: page.map(({ seq, atS }) => ({
          SequenceNumber: String(seq),
          Data: btoa(lines(seq)),
          ApproximateArrivalTimestamp: atS,
        })),
        NextShardIterator: `${shard}:${laneRef + page.length}`,
        MillisBehindLatest: page.length > 0 ? (shards[shard].at(-1).atS - page.at(-1).atS) * 1000 : 0,
      };
    },
  };
  const endpoint = await serve(async (request) => jsonResponse(200, answers[operationOf(request)](jsonOf(request))));
  return { sink: { endpoint, stream: 's' }, served };
}

describe.concurrent('a long backlog', () => {
  const minutely = (from, to) => range(from, to).map((seq) => ({ seq, atS: 1_700_000_000 + seq * 60 }));

  test('is searched by time when resuming, not read from its start', async () => {
    const { sink, served } = await scriptedStream([minutely(0, 1440)], 50);
    expect(await numbers({ ...sink, from: 1400 })).toEqual(range(1400, 1440));
    expect(served.length).toBeLessThan(150);
  });

  test('in one shard does not make the reader hold all that the others have', async () => {
    const { sink } = await scriptedStream([minutely(40, 80), minutely(0, 40)], 10);
    // Room for two pages in all.
    expect(await numbers({ ...sink, from: 0, maxBufferBytes: 1100 })).toEqual(range(0, 80));
  });
});

describe.concurrent('an S3 sink', () => {
  const name = (first) => `${String(first).padStart(16, '0')}.jsonl`;
  const start = async (objects) => {
    const aws = await startServices();
    for (const [key, text] of Object.entries(objects)) await aws.putObject(key, text);
    return { aws, sink: { endpoint: aws.endpoint, bucket: 'bucket', prefix: 'out/' } };
  };

  test('resumes inside an object without fetching the earlier ones, and is then followed', async () => {
    const objects = { [`out/${name(0)}`]: '0\n1\n', [`out/${name(2)}`]: '2\n3\n', 'out/README': 'not output\n' };
    const { aws, sink } = await start(objects);
    const seen = [];
    for await (const { seq, data } of readSink({ ...sink, from: 3 })) {
      seen.push([seq, data]);
      if (seq === 4) break;
      await aws.putObject(`out/${name(4)}`, '9007199254740993\n');
    }
    expect(seen).toEqual([
      [3, 3],
      [4, 9007199254740993n],
    ]);
    const fetched = aws.requests('s3').flatMap((url) => /^\/bucket\/out\/(\d+\.jsonl)/.exec(url)?.[1] ?? []);
    expect(fetched).toEqual([name(2), name(4)]);
  });

  test('reports a deleted object as a gap, once it cannot be a late one', async () => {
    const { sink } = await start({ [`out/${name(0)}`]: '0\n', [`out/${name(5)}`]: '5\n' });
    expect(await all(sink)).toEqual([{ seq: 0, data: 0 }]);
    await expect(all({ ...sink, follow: true, gapTimeoutMs: 300 })).rejects.toThrow('outputs 1 to 4 are missing');
  });

  test('waits for an object that is stored after the one that follows it, however slowly it is read', async () => {
    const { aws, sink } = await start({ [`out/${name(0)}`]: '0\n', [`out/${name(3)}`]: '3\n' });
    const seen = [];
    for await (const { data } of readSink({ ...sink, gapTimeoutMs: 5000 })) {
      seen.push(data);
      if (data === 0) await Promise.all([aws.putObject(`out/${name(1)}`, '1\n2\n'), sleep(5000)]);
      if (data === 3) break;
    }
    expect(seen).toEqual([0, 1, 2, 3]);
  });

  test("gives each lane's folder under ordering: none", async () => {
    const { sink } = await start({ [`out/a/${name(0)}`]: '"x"\n', [`out/b/${name(0)}`]: '"y"\n"z"\n' });
    expect(await all({ ...sink, from: { b: 1 } })).toEqual([
      { seq: 0, lane: 'a', data: 'x' },
      { seq: 1, lane: 'b', data: 'z' },
    ]);
  });
});

test('bad options are refused', async () => {
  await expect(all({ bucket: 'bucket' })).rejects.toThrow('`bucket` and `prefix`');
  await expect(all({ stream: 's', from: -1 })).rejects.toThrow('whole number');
  await expect(all({ stream: 's', from: '3' })).rejects.toThrow('whole number');
});
