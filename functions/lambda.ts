import { fileURLToPath } from 'node:url';
import { loadPipeline } from '../pipeline/module/load.js';
import { graphOf } from '../pipeline/pipeline.js';
import type { Plan } from '../planner/plan.js';
import { makeClients } from './aws/clients.js';
import { readEnvironment, sourceStream } from './deployment.js';
import { httpHandler, type UrlEvent } from './http/handler.js';

export async function createHandler(plan: Plan, pipelineUrl: URL) {
  const graph = graphOf(await loadPipeline(fileURLToPath(pipelineUrl), plan.pipeline), { live: true });
  return (event: UrlEvent) => {
    const { deployment, duty } = readEnvironment(process.env);
    if (duty.kind !== 'http') throw new Error(`no handler for ${duty.kind}`);
    const source = plan.sources[duty.source];
    const stream = sourceStream(deployment, source);
    return httpHandler({ source, step: graph.sources[duty.source], stream, kinesis: makeClients().kinesis })(event);
  };
}
