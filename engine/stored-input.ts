import { bufferOf } from '../base/bytes.js';
import { LF } from '../formats/framing.js';
import { WINDOW_BYTES } from '../formats/scan/layout.js';
import { countLines } from '../formats/scan/lines.js';
import type { Step } from '../pipeline/step.js';
import type { Plan } from '../planner/plan.js';
import type { Topology } from './topology.js';

/**
 * An epoch's lines of JSON, for lanes that share no memory with the split. The split has stored them, so that it could
 * send projected rows. A row's `place` is an offset into them.
 */
export interface StoredInput {
  length: number;
  load(offset: number, length: number): Promise<Uint8Array>;
}

/** Stands in a dead letter for a record that has yet to be loaded. */
export class StoredRecord {
  constructor(readonly place: number) {}
}

/** Loads, with one request, the lines at these places. Only scanned lines have one, so none is longer than a window. */
export async function loadLines(input: StoredInput, places: readonly number[]): Promise<string[]> {
  const first = places.reduce((least, place) => Math.min(least, place));
  const last = places.reduce((most, place) => Math.max(most, place));
  const bytes = bufferOf(await input.load(first, Math.min(input.length, last + WINDOW_BYTES) - first));
  return places.map((place) => bytes.toString('utf8', place - first, bytes.indexOf(LF, place - first)));
}

/** Equal for two versions of a pipeline's code only if each can do with the other's projected rows. */
export const projectionsOf = ({ sources }: Plan): string => JSON.stringify(sources.map((it) => it.projection));

/** Whether a step after the split needs whole records. Its lanes would then each have to load the input. */
export function needsWholeLater(topology: Topology): boolean {
  const { graph, plan } = topology;
  const isInSplit = (step: Step) => topology.stageOf(step).role === 'split';
  const isEncodedInSplit = (step: Step) =>
    step.kind === 'sink' &&
    topology.stageOf(step).role === 'merge' &&
    graph.edgesInto(step).every(({ from }) => isInSplit(from));
  const whole = plan.sources.flatMap(({ projection }) => projection?.wholeAt ?? []);
  return graph.steps.some((step) => whole.includes(step.name) && !isInSplit(step) && !isEncodedInSplit(step));
}

/** If the split passes on less than this share of its input, sending that costs less than storing all of it. */
const MIN_SHARE_SENT = 1 / 8;

/** Whether to store these lines, of which `rows` are sent on. Whole, they must come to `minBytes`. */
export function isWorthStoring(lines: readonly Buffer[], rows: number, minBytes: number): boolean {
  const share = rows / lines.reduce((sum, bytes) => sum + countLines(bytes), 0);
  return share >= MIN_SHARE_SENT && share * lines.reduce((sum, bytes) => sum + bytes.length, 0) >= minBytes;
}
