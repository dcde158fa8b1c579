import { randomUUID } from 'node:crypto';
import { UsageError } from '../../base/errors.js';
import { sourceStream } from '../../connectors/kinesis/address.js';
import type { Emulator } from '../../local/emulator/emulator.js';
import { type Listening, openGateway } from '../../local/emulator/gateway.js';
import { HttpSources } from '../../local/emulator/http-sources.js';
import { call } from '../../local/emulator/services/service.js';
import type { Ui } from '../../local/ui/server.js';
import { readStatus } from '../../operations/status.js';
import type { Graph } from '../../pipeline/graph.js';
import { objectUrl, type Plan, streamSources } from '../../planner/plan.js';
import { printable, say } from '../report/terminal.js';
import type { EmulateFlags } from './flags.js';

const tell = (message: string) => say(printable(message));

/** The servers that the user's programs and browser connect to. */
export class Listeners {
  #gateway: Listening | undefined;
  #ui: Ui | undefined;
  #http: HttpSources | undefined;

  constructor(private readonly flags: EmulateFlags) {}

  /** Opened last, so that whoever finds the port open finds the streams too. */
  async open(emulator: Emulator): Promise<void> {
    const { port, input, ui, endpoint } = this.flags;
    if (ui !== undefined) {
      const { startUi } = await import('../../local/ui/server.js');
      const status = () => readStatus(emulator.stores);
      this.#ui = await startUi({ port: ui === true ? 0 : ui, status, send: (...record) => send(emulator, ...record) });
      tell(`The live view is at ${this.#ui.url}`);
    }
    if (input && port === undefined) return;
    this.#gateway = await openGateway(emulator.service, port ?? 0);
    const { plan } = emulator.functions.layout;
    const streams = streamSources(plan)
      .map((source) => sourceStream(emulator.deployment, source))
      .join(', ');
    tell(`Serving Kinesis, DynamoDB and S3 at ${this.#gateway.url}${endpoint ? ` from ${endpoint}` : ''}`);
    for (const { name, object } of plan.sources)
      if (object) tell(`Table "${name}" is read from ${objectUrl(object)} there.`);
    if (!input) tell(`Ready. Put records in the stream ${streams}; Ctrl-C stops.`);
  }

  /** Follows a new plan's HTTP sources. */
  async update({ deployment, clients }: Emulator, graph: Graph, plan: Plan): Promise<void> {
    this.#http ??= new HttpSources({ deployment, clients, firstPort: this.flags.httpPort, tell });
    await this.#http.serve(graph, plan);
  }

  /** `sink` is null for dead letters. */
  show(sink: string | null, jsonLines: Uint8Array): void {
    if (sink === null) this.#ui?.deadLetters(jsonLines);
    else this.#ui?.output(sink, jsonLines);
  }

  async close(): Promise<void> {
    await Promise.all([this.#gateway?.close(), this.#ui?.close(), this.#http?.close()]);
  }
}

async function send({ functions, deployment, service, options }: Emulator, name: string, text: string): Promise<void> {
  if (options.files) throw new UsageError('This run reads files. To send records, start emulate without --input.');
  const source = streamSources(functions.layout.plan).find((it) => it.name === name);
  if (!source) throw new UsageError(`The pipeline has no source "${name}".`);
  await call(service, 'kinesis', 'PutRecord', {
    StreamName: sourceStream(deployment, source),
    PartitionKey: randomUUID(),
    Data: Buffer.from(text).toString('base64'),
  });
}
