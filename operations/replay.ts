import { parseJson } from '../formats/json/parse.js';
import type { DeadLetter } from '../pipeline/dead-letter.js';
import type { Graph } from '../pipeline/graph.js';
import type { Step } from '../pipeline/step.js';
import type { Gap, Start, StoredLine } from './client/reorder.js';
import { activePlan, type Found } from './find.js';
import { InputFinder } from './input-finder.js';
import { readDeadLetters } from './outputs.js';
import { readProgress, writeProgress } from './replay-progress.js';
import { SourceWriter } from './source-writer.js';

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
  const { allowRepeats, dryRun, onGap } = options;
  const plan = await activePlan(found);
  const finder = new InputFinder(found, plan, graph);
  const writers = new Map<Step, SourceWriter>();
  const progress = await readProgress(found.store.blobs);
  const moving = allowRepeats ? [progress.nextRepeating, progress.next] : [progress.next];

  /** Resolves to the reason when the letter is not sent. */
  async function send(letter: DeadLetter, repeater: Step | undefined): Promise<string | undefined> {
    if (repeater && !allowRepeats) {
      return `step "${repeater.name}" would repeat what it did with it. --allow-repeats accepts that`;
    }
    const input = await finder.inputOf(letter);
    if ('whyNot' in input) return input.whyNot;
    const writer = writers.get(input.source) ?? new SourceWriter(found, plan, input.source);
    writers.set(input.source, writer);
    return dryRun ? undefined : writer.write(input.raw);
  }

  const from = options.from ?? { ...moving[0] };
  for await (const lines of readDeadLetters(found, plan, { from, follow: false, onGap })) {
    let advanced = false;
    for (const line of lines) {
      const { seq, lane = '' } = line;
      const letter = parseJson(line.json) as DeadLetter;
      const repeater = finder.repeaterOf(letter);
      const isDone = options.from === undefined && !repeater && seq < (progress.next[lane] ?? 0);
      if (!isDone) options.onLetter(line, await send(letter, repeater));
      for (const numbers of moving) numbers[lane] = Math.max(numbers[lane] ?? 0, seq + 1);
      advanced = true;
    }
    for (const writer of writers.values()) await writer.flush();
    // Noted only after the records are stored: an interruption repeats a few, and loses none.
    if (advanced && !dryRun) await writeProgress(found.store.blobs, progress);
  }
}
