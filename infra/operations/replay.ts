import type { Blobs } from '../../functions/ports.js';
import type { DeadLetter } from '../../pipeline/dead-letter.js';
import { RunError } from '../../pipeline/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Step } from '../../pipeline/step.js';
import { parseJson } from '../../pipeline/values/json-in.js';
import type { Gap, Start, StoredLine } from '../client/reorder.js';
import { activePlan, type Found } from './find.js';
import { InputFinder } from './input-finder.js';
import { readDeadLetters } from './outputs.js';
import { type Raw, SourceWriter } from './source-writer.js';

const PROGRESS_BLOB = 'replay/progress.json';
const PROGRESS_FORMAT = 1;

export interface ReplayOptions {
  /** By default, just after the last letter that an earlier replay looked at. */
  from?: Start;
  /** Also sends records that have already had an effect elsewhere in the pipeline, which they then have again. */
  allowRepeats: boolean;
  dryRun: boolean;
  /** Hears of each letter; `whyNot` is set for one that is not sent. */
  onLetter(line: StoredLine, whyNot: string | undefined): void;
  onGap(gap: Gap): void;
}

/** Sends the input behind each dead letter to its source again, in the letters' order. The letters stay stored. */
export async function replay(found: Found, graph: Graph, options: ReplayOptions): Promise<void> {
  const plan = await activePlan(found);
  const finder = new InputFinder(found, plan, graph, options.allowRepeats);
  const writers = new Map<Step, SourceWriter>();
  const next = await readProgress(found.store.blobs);
  const settings = { from: options.from ?? Object.fromEntries(next), follow: false, onGap: options.onGap };

  async function send(source: Step<'source'>, raw: Raw): Promise<string | undefined> {
    const writer = writers.get(source) ?? new SourceWriter(found, plan, source);
    writers.set(source, writer);
    return options.dryRun ? undefined : writer.write(raw);
  }

  for await (const lines of readDeadLetters(found, plan, settings)) {
    let advanced = false;
    for (const line of lines) {
      const input = await finder.inputOf(parseJson(line.json) as DeadLetter);
      options.onLetter(line, 'whyNot' in input ? input.whyNot : await send(input.source, input.raw));
      const lane = line.lane ?? '';
      next.set(lane, Math.max(next.get(lane) ?? 0, line.seq + 1));
      advanced = !options.dryRun;
    }
    for (const writer of writers.values()) await writer.flush();
    // Noted only after the records are stored: an interruption repeats a few, and loses none.
    if (advanced) await writeProgress(found.store.blobs, next);
  }
}

/** The next letter's number, by lane; '' is the only lane under total ordering. */
async function readProgress(blobs: Blobs): Promise<Map<string, number>> {
  const bytes = await blobs.get(PROGRESS_BLOB);
  if (!bytes) return new Map();
  const { format, next } = JSON.parse(Buffer.from(bytes).toString());
  if (format === PROGRESS_FORMAT) return new Map(Object.entries(next));
  throw new RunError(`${PROGRESS_BLOB} has format ${format}, from a newer Shardline. Replay with that version.`);
}

function writeProgress(blobs: Blobs, next: Map<string, number>): Promise<void> {
  const progress = { format: PROGRESS_FORMAT, next: Object.fromEntries(next) };
  return blobs.put(PROGRESS_BLOB, Buffer.from(JSON.stringify(progress)));
}
