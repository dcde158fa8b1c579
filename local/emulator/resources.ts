import { setTimeout as sleep } from 'node:timers/promises';
import { RunError } from '../../base/errors.js';
import { type Deployment, resourceName } from '../../connectors/aws/deployment.js';
import { ownsTable, SINK_KEY } from '../../connectors/dynamodb/client.js';
import { sinkTarget } from '../../connectors/registry.js';
import { TABLE_KEY } from '../../functions/deployment.js';
import type { Plan } from '../../planner/plan.js';
import { call, type JsonApi, type Service, signedHeaders } from './services/service.js';

const ACTIVE_WITHIN_MS = 60_000;
const MAX_PAUSE_MS = 500;

export function emulatedDeployment(name: string): Deployment {
  const label = resourceName(name).toLowerCase().replace(/[_.]/g, '-').slice(-47);
  return { name, table: resourceName('shardline', name, 'state'), bucket: `shardline-${label}-blobs` };
}

/** Makes a deployment's streams, tables and buckets, as CloudFormation would. Those that exist are left as they are. */
export class Resources {
  constructor(
    private readonly service: Service,
    private readonly deployment: Deployment,
  ) {}

  async createStores(): Promise<void> {
    await Promise.all([this.#table(this.deployment.table, TABLE_KEY), this.#bucket(this.deployment.bucket)]);
  }

  /** One at a time, since Kinesis limits how many streams may be in creation. */
  async createStreams(streams: { stream: string; shards: number }[]): Promise<void> {
    for (const { stream, shards } of streams) await this.#stream(stream, shards);
  }

  /** The objects are the user's to put. */
  async createTableBuckets(plan: Plan): Promise<void> {
    for (const { object } of plan.sources) if (object) await this.#bucket(object.bucket);
  }

  async createSinks(plan: Plan): Promise<void> {
    for (const sink of plan.sinks) {
      const target = sinkTarget(this.deployment, sink);
      if (sink.type === 'kinesis') await this.#stream(target, 1);
      else if (sink.type === 's3') await this.#bucket(target);
      else if (sink.type === 'dynamodb' && ownsTable(this.deployment, sink)) await this.#table(target, SINK_KEY);
    }
  }

  async deleteStreams(streams: string[]): Promise<void> {
    await Promise.all(streams.map((StreamName) => call(this.service, 'kinesis', 'DeleteStream', { StreamName })));
  }

  /** The bucket must be empty. */
  async deleteStores(): Promise<void> {
    await call(this.service, 'dynamodb', 'DeleteTable', { TableName: this.deployment.table });
    await this.#onBucket('DELETE', this.deployment.bucket);
  }

  #stream(StreamName: string, ShardCount: number): Promise<void> {
    return this.#create('kinesis', 'CreateStream', { StreamName, ShardCount }, `stream ${StreamName}`, async () => {
      type Described = { StreamDescription: { StreamStatus: string } };
      const described = await call<Described>(this.service, 'kinesis', 'DescribeStream', { StreamName, Limit: 1 });
      return described.StreamDescription.StreamStatus;
    });
  }

  #table(TableName: string, key: string): Promise<void> {
    const input = {
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [{ AttributeName: key, KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: key, AttributeType: 'S' }],
    };
    return this.#create('dynamodb', 'CreateTable', input, `table ${TableName}`, async () => {
      type Described = { Table: { TableStatus: string } };
      return (await call<Described>(this.service, 'dynamodb', 'DescribeTable', { TableName })).Table.TableStatus;
    });
  }

  async #create(api: JsonApi, operation: string, input: object, what: string, statusOf: () => Promise<string>) {
    await call(this.service, api, operation, input).catch((error) => {
      if (error.name !== 'ResourceInUseException') throw new RunError(`cannot create ${what}: ${error.message}`);
    });
    const startMs = Date.now();
    for (let pauseMs = 1; (await statusOf()) !== 'ACTIVE'; pauseMs = Math.min(MAX_PAUSE_MS, 2 * pauseMs)) {
      if (Date.now() - startMs > ACTIVE_WITHIN_MS) throw new RunError(`${what} is still not active after a minute.`);
      await sleep(pauseMs);
    }
  }

  async #bucket(bucket: string): Promise<void> {
    const cannot = (cause: string) => new RunError(`cannot create bucket ${bucket}: ${cause}`);
    const { status } = await this.#onBucket('PUT', bucket).catch((error) => Promise.reject(cannot(error.message)));
    if (status !== 200 && status !== 409) throw cannot(`S3 answered with status ${status}.`);
  }

  #onBucket(method: string, bucket: string) {
    const url = `/${encodeURIComponent(bucket)}`;
    return this.service({ method, url, headers: signedHeaders('s3'), body: Buffer.alloc(0) });
  }
}
