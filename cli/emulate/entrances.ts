import { sourceStream } from '../../functions/deployment.js';
import type { Emulator } from '../../local/emulator/emulator.js';
import { type Listening, openGateway } from '../../local/emulator/gateway.js';
import { HttpSources } from '../../local/emulator/http-sources.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Plan } from '../../planner/plan.js';
import type { EmulateFlags } from '../commands/emulate.js';
import { printable, say } from '../report/terminal.js';

const tell = (message: string) => say(printable(message));

/** The ports that the user's programs and browser come in by. */
export class Entrances {
  #gateway: Listening | undefined;
  #http: HttpSources | undefined;

  constructor(private readonly flags: EmulateFlags) {}

  /** Opened last, so that whoever finds the port open finds the streams too. */
  async open(emulator: Emulator): Promise<void> {
    const { port, input, endpoint } = this.flags;
    if (input && port === undefined) return;
    this.#gateway = await openGateway(emulator.service, port ?? 0);
    const { plan } = emulator.fleet.layout;
    const streams = plan.sources.map((source) => sourceStream(emulator.deployment, source)).join(', ');
    tell(`Serving Kinesis, DynamoDB and S3 at ${this.#gateway.url}${endpoint ? ` from ${endpoint}` : ''}`);
    if (!input) tell(`Ready. Put records in the stream ${streams}; Ctrl-C stops.`);
  }

  /** Follows a new plan's HTTP sources. */
  async update({ deployment, clients }: Emulator, graph: Graph, plan: Plan): Promise<void> {
    this.#http ??= new HttpSources({ deployment, clients, firstPort: this.flags.httpPort, tell });
    await this.#http.serve(graph, plan);
  }

  async close(): Promise<void> {
    await Promise.all([this.#gateway?.close(), this.#http?.close()]);
  }
}
