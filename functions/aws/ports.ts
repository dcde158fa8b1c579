import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clients } from '../../connectors/aws/clients.js';
import type { Deployment } from '../../connectors/aws/deployment.js';
import { sourceStream } from '../../connectors/kinesis/address.js';
import { kinesisStream } from '../../connectors/kinesis/client.js';
import { type History, kinesisHistory } from '../../connectors/kinesis/history.js';
import { connectSinks, sourceConnector } from '../../connectors/registry.js';
import { s3Blobs } from '../../connectors/s3/blobs.js';
import { tableObject } from '../../connectors/s3/table-object.js';
import { type ObjectAddress, type Plan, type SourcePlan, streamSources } from '../../planner/plan.js';
import { stageStream } from '../deployment.js';
import type { Clock, Ports } from '../ports.js';
import { dynamoTable } from './table.js';

const systemClock: Clock = { nowMs: Date.now, sleep, nonce: () => randomUUID().replaceAll('-', '') };

/** The ports that need no plan, and so are enough to find out which plan is running. */
export function storePorts(clients: Clients, deployment: Deployment): Pick<Ports, 'table' | 'blobs' | 'clock'> {
  return {
    table: dynamoTable(clients, deployment.table),
    blobs: s3Blobs(clients, deployment.bucket),
    clock: systemClock,
  };
}

/** A deployment's ports over the AWS SDK. Their telemetry is silent; a function puts `logTelemetry` in its place. */
export function awsPorts(clients: Clients, deployment: Deployment, plan: Plan): Ports {
  const streamOf = (source: SourcePlan) => kinesisHistory(clients, sourceStream(deployment, source));
  const histories = new Map(streamSources(plan).map((source) => [source.name, streamOf(source)]));
  return {
    ...storePorts(clients, deployment),
    stream: (name) => kinesisStream(clients, stageStream(deployment, plan, { name })),
    source(name) {
      const source = plan.sources.find((it) => it.name === name) as SourcePlan;
      return sourceConnector(source).connect(clients, source, deployment);
    },
    history: (source) => histories.get(source) as History,
    object: (table) => tableObject(clients, plan.sources.find(({ name }) => name === table)?.object as ObjectAddress),
    sinks: connectSinks(clients, deployment),
    telemetry: { commit() {}, health() {}, warn() {} },
  };
}
