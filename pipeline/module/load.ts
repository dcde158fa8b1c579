import { pathToFileURL } from 'node:url';
import { messageOf, PipelineError, UsageError } from '../../base/errors.js';
import { throwSiteOf } from '../../base/throw-site.js';
import { isPipeline, type Pipeline } from '../pipeline.js';

let loads = 0;

/** Runs a compiled pipeline module afresh and returns its default export. `file` names it in errors. */
export async function loadPipeline(modulePath: string, file: string): Promise<Pipeline> {
  process.setSourceMapsEnabled(true);
  const { default: exported } = await import(`${pathToFileURL(modulePath).href}?${loads++}`).catch((error) => {
    const place = throwSiteOf(error) ?? file;
    if (error instanceof PipelineError) throw new PipelineError(error.problems.map((it) => `${place}: ${it}`));
    throw new UsageError(`${place}: the pipeline threw while loading: ${messageOf(error)}`);
  });
  // A CommonJS module compiled from TypeScript keeps its default export one level down.
  const pipeline = [exported, exported?.default].find(isPipeline);
  if (!pipeline)
    throw new UsageError(`${file} has no Pipeline as its default export. End it with: export default pipeline;`);
  return pipeline;
}
