import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, it } from 'vitest';
import {
  type Attempt,
  type Delivery,
  Mapping,
  type MappingOptions,
} from '../../../dist/local/emulator/lambda/mapping.js';
import { call } from '../../../dist/local/emulator/services/service.js';
import { until } from '../../support/cli.js';
import { splitShard, startServices } from './services.js';

const { service, resources } = await startServices();
const mappings: Mapping[] = [];
let streams = 0;

afterEach(() => Promise.all(mappings.splice(0).map((mapping) => mapping.stop())));

async function newStream() {
  const stream = `stream-${streams++}`;
  await resources.createStreams([{ stream, shards: 1 }]);
  /** Each batch delivered, as its records' partition keys. */
  const batches: string[] = [];
  return {
    stream,
    batches,
    async put(keys: string, Data = '') {
      for (const PartitionKey of keys) {
        await call(service, 'kinesis', 'PutRecord', { StreamName: stream, PartitionKey, Data, ExplicitHashKey: '0' });
      }
    },
    map(options: Partial<MappingOptions>, answer?: (attempt: Attempt) => Promise<Delivery | undefined>) {
      const mapping = new Mapping({
        ...{ service, stream, batchSize: 100, batchTimeMs: 0, checkpoints: {}, onProgress() {}, ...options },
        onError: (error) => batches.push(String(error)),
        async deliver(attempt) {
          batches.push(attempt.records.map(({ PartitionKey }) => PartitionKey).join(''));
          return (await answer?.(attempt)) ?? { done: attempt.records.length };
        },
      });
      mappings.push(mapping);
      return mapping;
    },
  };
}

it('delivers batches of the size asked, and a failed one again from its first record with what has come since', async () => {
  const { put, map, batches } = await newStream();
  await put('12345');
  const mapping = map({ batchSize: 3 }, async () =>
    batches.length === 2 ? put('67').then(() => ({ done: 0 })) : undefined,
  );
  await until(() => mapping.caughtUp);
  expect(batches).toEqual(['123', '45', '456', '7']);
});

it('keeps a batch under 6 MB', async () => {
  const { put, map, batches } = await newStream();
  await put('123456', 'A'.repeat(1_300_000));
  const mapping = map({});
  await until(() => mapping.caughtUp);
  expect(batches).toEqual(['1234', '56']);
});

it('holds a short batch back during the batching window, but not a full one', async () => {
  const { put, map, batches } = await newStream();
  await put('12345');
  const mapping = map({ batchSize: 2, batchTimeMs: 300_000 });
  await until(() => batches.length === 2);
  await sleep(50);
  expect(batches).toEqual(['12', '34']);
  mapping.flush();
  await until(() => mapping.caughtUp);
  expect(batches).toEqual(['12', '34', '5']);
});

it('finishes a slow parent shard before it starts the child', async () => {
  const { stream, put, map, batches } = await newStream();
  await put('123');
  await splitShard(service, stream);
  await put('456');
  map({ batchSize: 2 }, () => sleep(100, undefined));
  await until(() => batches.length === 4);
  expect(batches).toEqual(['12', '3', '45', '6']);
});

it('starts after its checkpoint, and delivers nothing while it is paused', async () => {
  const { put, map, batches } = await newStream();
  const checkpoints = {};
  await put('12');
  const first = map({ checkpoints });
  await until(() => first.caughtUp);
  await first.stop();
  await put('3');
  const second = map({ checkpoints });
  second.enable(false);
  await sleep(100);
  expect([second.state, ...batches]).toEqual(['Disabled', '12']);
  second.enable(true);
  await until(() => second.caughtUp);
  expect(batches).toEqual(['12', '3']);
});
