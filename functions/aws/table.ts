import { setTimeout as sleep } from 'node:timers/promises';
import {
  type AttributeValue,
  BatchGetItemCommand,
  DeleteItemCommand,
  paginateScan,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import { inGroupsOf } from '../../base/batching.js';
import type { Clients } from '../../connectors/aws/clients.js';
import { ifConditionHolds } from '../../connectors/dynamodb/client.js';
import { TABLE_KEY } from '../deployment.js';
import type { Item, ItemStore } from '../ports.js';

type Attributes = Record<string, AttributeValue>;

const MAX_KEYS_PER_READ = 100;
/** For keys that a throttled table leaves unprocessed. */
const RETRY_PAUSES_MS = [25, 50, 100, 200, 400, 800];
/** A lane's allocation is two top-level attributes. Their names are short because a write is billed by item size. */
const LANE_VERSION = 'v:';
const LANE_COUNTER = 'c:';

const number = (value: number) => ({ N: String(value) });
const keyOf = (key: string) => ({ [TABLE_KEY]: { S: key } });

/**
 * Every write is conditional on a version that it changes. So when a reply is lost and the SDK sends the call again,
 * it takes effect once, and reports failure.
 */
export function dynamoTable(clients: Pick<Clients, 'dynamodb'>, TableName: string): ItemStore {
  async function readGroup(keys: string[]): Promise<Attributes[]> {
    const found: Attributes[] = [];
    let Keys: Attributes[] | undefined = keys.map(keyOf);
    for (let failures = 0; Keys?.length; ) {
      const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
      const { Responses, UnprocessedKeys } = await clients.dynamodb.send(new BatchGetItemCommand({ RequestItems }));
      const items = Responses?.[TableName] ?? [];
      found.push(...items);
      Keys = UnprocessedKeys?.[TableName]?.Keys as Attributes[] | undefined;
      if (!Keys?.length || items.length > 0) continue;
      if (failures === RETRY_PAUSES_MS.length) throw new Error(`table ${TableName} is throttling reads.`);
      await sleep(RETRY_PAUSES_MS[failures++]);
    }
    return found;
  }

  const update = (key: string, input: Omit<UpdateItemCommand['input'], 'TableName' | 'Key'>) =>
    ifConditionHolds(clients.dynamodb.send(new UpdateItemCommand({ TableName, Key: keyOf(key), ...input })));

  return {
    async read(keys) {
      const groups = await Promise.all(inGroupsOf(MAX_KEYS_PER_READ, keys).map(readGroup));
      const items = itemsByKey(groups.flat());
      return keys.map((key) => items.get(key));
    },

    async scan() {
      const found: Attributes[] = [];
      for await (const page of paginateScan({ client: clients.dynamodb }, { TableName, ConsistentRead: true })) {
        found.push(...(page.Items ?? []));
      }
      return itemsByKey(found);
    },

    async write(key, expected, version, data) {
      const written = await update(key, {
        UpdateExpression: 'SET #version = :version, #data = :data',
        ConditionExpression: expected === 0 ? 'attribute_not_exists(#version)' : '#version = :expected',
        ExpressionAttributeNames: { '#version': 'version', '#data': 'data' },
        ExpressionAttributeValues: {
          ':version': number(version),
          ':data': { B: data },
          ...(expected !== 0 && { ':expected': number(expected) }),
        },
      });
      return written !== undefined;
    },

    async remove(key, expected) {
      const removal = new DeleteItemCommand({
        TableName,
        Key: keyOf(key),
        ConditionExpression: '#version = :expected',
        ExpressionAttributeNames: { '#version': 'version' },
        ExpressionAttributeValues: { ':expected': number(expected) },
      });
      return (await ifConditionHolds(clients.dynamodb.send(removal))) !== undefined;
    },

    async allocateEpoch(key, expected, lane, laneVersion) {
      const next = 'if_not_exists(#counter, :zero) + :one';
      const allocated = await update(key, {
        // DynamoDB reads every operand from the old item, but dynalite applies the assignments in order. With the
        // lane's copy first, both give the same result.
        UpdateExpression: `SET #laneCounter = ${next}, #counter = ${next}, #laneVersion = :laneVersion`,
        ConditionExpression:
          '#version = :expected AND (attribute_not_exists(#laneVersion) OR #laneVersion < :laneVersion)',
        ExpressionAttributeNames: { '#version': 'version', '#counter': 'counter', ...allocationAttributes(lane) },
        ExpressionAttributeValues: {
          ':expected': number(expected),
          ':laneVersion': number(laneVersion),
          ':zero': number(0),
          ':one': number(1),
        },
        ReturnValues: 'UPDATED_NEW',
      });
      return allocated ? Number(allocated.Attributes?.counter.N) : null;
    },

    async forgetAllocation(key, lane) {
      await update(key, {
        UpdateExpression: 'REMOVE #laneVersion, #laneCounter',
        ConditionExpression: 'attribute_exists(#version)',
        ExpressionAttributeNames: { '#version': 'version', ...allocationAttributes(lane) },
      });
    },
  };
}

const allocationAttributes = (lane: string) => ({
  '#laneVersion': LANE_VERSION + lane,
  '#laneCounter': LANE_COUNTER + lane,
});

function itemsByKey(found: Attributes[]): Map<string, Item> {
  return new Map(found.map((attributes) => [attributes[TABLE_KEY].S as string, itemOf(attributes)]));
}

function itemOf(attributes: Attributes): Item {
  const numberAt = (name: string) => Number(attributes[name]?.N ?? 0);
  const lanes = Object.keys(attributes)
    .filter((name) => name.startsWith(LANE_VERSION))
    .map((name) => name.slice(LANE_VERSION.length));
  return {
    version: numberAt('version'),
    data: attributes.data.B as Uint8Array,
    counter: numberAt('counter'),
    allocations: Object.fromEntries(
      lanes.map((lane) => [lane, { version: numberAt(LANE_VERSION + lane), counter: numberAt(LANE_COUNTER + lane) }]),
    ),
  };
}
