import { createServer } from 'node:http';
import type { Clients } from '../../connectors/aws/clients.js';
import type { Deployment } from '../../connectors/aws/deployment.js';
import { sourceIngest } from '../../connectors/http/handler.js';
import { listenerOf } from '../../connectors/http/node.js';
import { sourceStream } from '../../connectors/kinesis/address.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Plan } from '../../planner/plan.js';
import { type Listening, listen } from './gateway.js';

export interface HttpSourcesOptions {
  deployment: Deployment;
  clients: Clients;
  /** The first source's port; the others count up from it. When undefined, any free ports. */
  firstPort: number | undefined;
  tell(message: string): void;
}

/** A loopback port for each source that takes HTTP, in place of its function URL. */
export class HttpSources {
  /** By source. A source keeps its port across reloads. */
  readonly #open = new Map<string, { server: ReturnType<typeof createServer>; listening: Listening }>();
  #opened = 0;

  constructor(private readonly options: HttpSourcesOptions) {}

  async serve(graph: Graph, plan: Plan): Promise<void> {
    const { deployment, clients } = this.options;
    await this.close(plan.sources.flatMap(({ name, http }) => (http ? name : [])));
    for (const [number, source] of plan.sources.entries()) {
      if (!source.http) continue;
      const stream = sourceStream(deployment, source);
      const ingest = sourceIngest({ source, step: graph.sources[number], stream, kinesis: clients.kinesis });
      const { server } = this.#open.get(source.name) ?? (await this.#listen(source.name));
      server.removeAllListeners('request').on('request', listenerOf(ingest));
    }
  }

  async close(except: string[] = []): Promise<void> {
    for (const [name, { listening }] of this.#open) {
      if (except.includes(name)) continue;
      this.#open.delete(name);
      await listening.close();
    }
  }

  async #listen(name: string) {
    const { firstPort, tell } = this.options;
    const server = createServer();
    const open = { server, listening: await listen(server, firstPort ? firstPort + this.#opened++ : 0, '--http-port') };
    this.#open.set(name, open);
    tell(`Source "${name}" takes POST requests at ${open.listening.url}`);
    return open;
  }
}
