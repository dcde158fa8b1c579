import type { Blobs } from '../connectors/s3/blobs.js';
import type { LetterInput } from '../engine/letter-input.js';
import { parseJson } from '../formats/json/parse.js';
import type { Layout } from '../functions/protocol/layout.js';
import { type LetterObject, listLetters, readInputs, readLetters } from '../functions/protocol/letters.js';
import type { StoredLetter } from '../functions/protocol/redact.js';
import type { Gap } from './client/reorder.js';
import { REFUSED_BY_SINKS } from './outputs.js';
import type { Requester } from './requester.js';

export interface NumberedLetter {
  series: string;
  seq: number;
  letter: StoredLetter;
  input: LetterInput | null;
}

/** The objects of letters that are stored now. Those that a replay itself causes are left for the next one. */
export async function storedLetters(blobs: Blobs, layout: Layout, requester: Requester): Promise<LetterObject[]> {
  const objects = await listLetters(blobs);
  if (objects.length === 0 || layout.stages.at(-1)?.routing !== 'turns') return objects;
  // The lanes of a wide merge can store an object before the one that precedes it.
  await requester.caughtUp();
  const last = new Map(objects.map(({ series, first }) => [series, first]));
  return (await listLetters(blobs)).filter(({ series, first }) => first <= (last.get(series) ?? -1));
}

/** The letters from each series' number in `startOf`, or else from its oldest, with one object in memory at a time. */
export async function* lettersFrom(
  blobs: Blobs,
  objects: readonly LetterObject[],
  startOf: (series: string) => number | undefined,
  onGap: (gap: Gap) => void,
): AsyncGenerator<NumberedLetter> {
  const next = new Map<string, number | undefined>();
  for (const [at, { name, series, first }] of objects.entries()) {
    const from = next.get(series) ?? startOf(series) ?? first;
    const following = objects[at + 1];
    if (following?.series === series && following.first <= from) continue;
    if (first > from && !series.startsWith(REFUSED_BY_SINKS)) onGap({ from, to: first, lane: series || undefined });
    const lines = await readLetters(blobs, name);
    next.set(series, Math.max(from, first + lines.length));
    const inputs = first + lines.length > from ? await readInputs(blobs, name) : [];
    for (let line = Math.max(0, from - first); line < lines.length; line++) {
      yield { series, seq: first + line, letter: parseJson(lines[line]) as StoredLetter, input: inputs[line] ?? null };
    }
  }
}
