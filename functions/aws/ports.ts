import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Plan, SourcePlan } from '../../planner/plan.js';
import { type Deployment, sinkNamed, sinkTarget, sourceStream, stageStream } from '../deployment.js';
import type { Clock, Ports } from '../ports.js';
import { s3Blobs } from './blobs.js';
import type { Clients } from './clients.js';
import { kinesisLog } from './log.js';
import { awsSinks } from './sinks.js';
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
  return {
    ...storePorts(clients, deployment),
    log: kinesisLog(clients, (id) => {
      if ('stage' in id) return stageStream(deployment, plan, { name: id.stage });
      if ('sink' in id) return sinkTarget(deployment, sinkNamed(plan, id.sink));
      return sourceStream(deployment, plan.sources.find((source) => source.name === id.source) as SourcePlan);
    }),
    sinks: awsSinks(clients, deployment, plan),
    telemetry: { step() {}, health() {}, warn() {} },
  };
}
