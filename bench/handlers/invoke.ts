// A process that hands a file's lines, as Kinesis events, to the real handlers. It writes
// the output to a file, and prints the CPU seconds that each function took.
import { writeFileSync } from 'node:fs';
import { sourceStream } from '../../dist/connectors/kinesis/address.js';
import type { OutgoingRecord } from '../../dist/connectors/kinesis/client.js';
import { batchOf, type KinesisEvent, sourceOf } from '../../dist/connectors/kinesis/event.js';
import { SinkLineReader } from '../../dist/connectors/kinesis/records.js';
import { Topology } from '../../dist/engine/topology.js';
import { createHandlers } from '../../dist/functions/protocol/handlers.js';
import { openProject } from '../../dist/local/project.js';
import { eventOf, eventRecord, inputEvents, type Packing } from './events.js';
import { memoryPorts } from './memory-ports.js';

const LANES = 2;
const DEPLOYMENT = { name: 'bench', table: 'bench', bucket: 'bench' };
const INVOCATION = { remainingMs: () => 120_000 };

const [pipeline, packing, input, output] = process.argv.slice(2) as [string, Packing, string, string];
const cpuS: Record<string, number> = {};

async function timed<T>(name: string, run: () => T | Promise<T>): Promise<T> {
  const before = process.cpuUsage();
  const result = await run();
  const { user, system } = process.cpuUsage(before);
  cpuS[name] = (cpuS[name] ?? 0) + (user + system) / 1e6;
  return result;
}

/** Lambda's runtime parses each event before it calls any handler, ours or another. */
const parsed = (event: Buffer) => timed('runtime', (): KinesisEvent => JSON.parse(event.toString()));

/** Building the events leaves garbage, which no handler should pay for. */
function eventsFor(stream: string): Buffer[] {
  const events = inputEvents(input, packing, stream);
  globalThis.gc?.();
  return events;
}

async function invokeAll(): Promise<string> {
  const { graph, plan } = await openProject(pipeline, { parallelism: LANES }, { target: 'lambda', live: true });
  const topology = new Topology(graph, plan);
  const streams = new Map<string, OutgoingRecord[]>();
  const ports = memoryPorts((name, record) => streams.set(name, [...(streams.get(name) ?? []), record]));
  const [split, ...later] = topology.stages.map((stage) => ({ stage, handlers: createHandlers(topology, ports) }));
  for (const bytes of eventsFor(sourceStream(DEPLOYMENT, plan.sources[0]))) {
    const event = await parsed(bytes);
    await timed('split', () => split.handlers.split(sourceOf(event, DEPLOYMENT, plan), batchOf(event), INVOCATION));
    for (const { stage, handlers } of later) {
      const frames = streams.get(stage.name)?.splice(0) ?? [];
      for (let lane = 0; lane < stage.lanes; lane++) {
        const own = frames.filter(({ partitionKey }) => partitionKey === String(lane));
        const event = await parsed(eventOf(own.map(({ data }) => eventRecord(stage.name, lane, data))));
        await timed(stage.role, () => handlers.stage(stage.name, batchOf(event), INVOCATION));
      }
    }
  }
  const reader = new SinkLineReader();
  const lines = (streams.get(plan.sinks[0].name) ?? []).flatMap(({ data }) => reader.read(data));
  return lines.map(({ json }) => `${json}\n`).join('');
}

writeFileSync(output, await invokeAll());
console.log(JSON.stringify(cpuS));
