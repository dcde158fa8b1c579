import { type AttributeValue, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { InvokeCommand } from '@aws-sdk/client-lambda';
import { RunError } from '../../base/errors.js';
import { parseJson } from '../../formats/json/parse.js';
import { toJson } from '../../formats/json/stringify.js';
import type { Plan, SinkPlan } from '../../planner/plan.js';
import { type Deployment, ownsTable, SINK_KEY, sinkNamed, sinkTarget } from '../deployment.js';
import type { Row, Sinks } from '../ports.js';
import { mapConcurrently } from '../protocol/concurrent.js';
import { s3Blobs } from './blobs.js';
import type { Clients } from './clients.js';
import { ifConditionHolds } from './table.js';

type Fields = Record<string, unknown>;

export function awsSinks(clients: Clients, deployment: Deployment, plan: Plan): Sinks {
  const find = <T extends SinkPlan['type']>(name: string) => {
    const sink = sinkNamed(plan, name) as Extract<SinkPlan, { type: T }>;
    return { sink, target: sinkTarget(deployment, sink) };
  };

  /** A batch write cannot be conditional, so each row is a call. Returns why the table can never take it, if so. */
  async function upsertRow(name: string, { json, seq }: Row): Promise<string | undefined> {
    const { sink, target } = find<'dynamodb'>(name);
    try {
      const record = parseJson(json) as Fields;
      const keyValues = sink.key.length > 0 ? sink.key.map((field) => record[field]) : [seq];
      const key = ownsTable(deployment, sink) && { [SINK_KEY]: toJson(keyValues) };
      const put = new PutItemCommand({
        TableName: target,
        Item: attributesOf({ ...record, ...key, _seq: seq }),
        ConditionExpression: 'attribute_not_exists(#seq) OR #seq < :seq',
        ExpressionAttributeNames: { '#seq': '_seq' },
        ExpressionAttributeValues: { ':seq': attributeOf(seq) },
      });
      await ifConditionHolds(clients.dynamodb.send(put));
      return undefined;
    } catch (error) {
      if (['ValidationException', 'SyntaxError'].includes((error as Error).name)) return (error as Error).message;
      throw error;
    }
  }

  return {
    putObject(name, objectName, bytes) {
      const { sink, target } = find<'s3'>(name);
      return s3Blobs(clients, target).put(sink.prefix + objectName, bytes);
    },

    async upsert(name, rows) {
      const reasons = await mapConcurrently(rows, (row) => upsertRow(name, row));
      return reasons.flatMap((reason, index) => (reason === undefined ? [] : [{ index, reason }]));
    },

    async invoke(name, Payload) {
      const { target } = find<'lambda'>(name);
      // A function that throws is a successful response. Its message stays in its own log: it may quote a record.
      const { FunctionError } = await clients.lambda.send(new InvokeCommand({ FunctionName: target, Payload }));
      if (FunctionError) throw new RunError(`sink "${name}": function ${target} failed. Its log has the cause.`, name);
    },
  };
}

function attributesOf(fields: Fields): Record<string, AttributeValue> {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, attributeOf(value)]));
}

function attributeOf(value: unknown): AttributeValue {
  if (value === null) return { NULL: true };
  if (typeof value === 'string') return { S: value };
  if (typeof value === 'boolean') return { BOOL: value };
  if (typeof value !== 'object') return { N: String(value) };
  return Array.isArray(value) ? { L: value.map(attributeOf) } : { M: attributesOf(value as Fields) };
}
