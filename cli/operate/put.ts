import { activePlan } from '../../infra/operations/find.js';
import { SourceWriter } from '../../infra/operations/source-writer.js';
import { readInputs } from '../../local/files/input.js';
import { checkPaths } from '../../local/files/paths.js';
import { messageOf, RunError, UsageError } from '../../pipeline/errors.js';
import { describeOrigin, type Entry } from '../../pipeline/input.js';
import { entriesOf } from '../../pipeline/source.js';
import { counted, warn } from '../report/terminal.js';
import type { TargetFlags } from './options.js';
import { choose, loadGraph, tell, withDeployment } from './target.js';

const CHUNK_BYTES = 256 * 1024;

export interface PutFlags extends TargetFlags {
  source?: string;
  partitionBy?: string[];
}

export async function put(file: string, given: string[], flags: PutFlags): Promise<void> {
  const graph = await loadGraph(file);
  const source = choose('source', flags.source, graph.sources);
  const paths = given.length > 0 ? given : ['-'];
  checkPaths(paths, []);
  const inputs = paths.map((path) => ({ source: graph.sources.indexOf(source), path }));

  await withDeployment(graph, flags, async (found) => {
    const writer = new SourceWriter(found, await activePlan(found), source, flags.partitionBy);
    let [sent, refused] = [0, 0];
    try {
      for await (const { chunks } of readInputs(graph, inputs, { chunkBytes: CHUNK_BYTES, warn })) {
        for (const entry of chunks.flatMap((chunk) => (chunk.kind === 'signal' ? [] : entriesOf(chunk)))) {
          const whyNot = await send(writer, entry);
          if (whyNot === undefined) sent++;
          else {
            refused++;
            const { file, line } = describeOrigin(entry.origin, paths) as { file: string; line: number };
            tell(`${file}:${line}: ${whyNot}`);
          }
        }
      }
      await writer.flush();
    } catch (error) {
      if (sent === 0) throw error;
      const unsent = await writer.flush().then(
        () => 0,
        (failure) => failure.unsent.length,
      );
      throw new RunError(`${messageOf(error)}\n${counted(sent - unsent, 'record')} had been stored by then.`);
    }
    tell(`Sent ${counted(sent, 'record')} to ${writer.stream}${refused > 0 ? `, and left out ${refused}` : ''}.`);
    if (refused > 0) process.exitCode = 3;
  });
}

/** Returns why the entry cannot be sent, if it cannot. */
async function send(writer: SourceWriter, entry: Entry): Promise<string | undefined> {
  if ('unreadable' in entry) return `not sent: ${entry.unreadable}`;
  try {
    await writer.write(entry);
    return undefined;
  } catch (error) {
    if (error instanceof UsageError) return error.message;
    throw error;
  }
}
