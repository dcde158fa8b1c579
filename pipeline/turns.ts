import type { Chunk, EntriesChunk, Entry, LinesChunk } from './input.js';
import { entriesOf } from './source.js';

type TakingTurns = (LinesChunk | EntriesChunk) & { turns: Uint32Array };

export const takeTurns = (chunks: readonly Chunk[]): chunks is TakingTurns[] =>
  chunks.length > 0 && 'turns' in chunks[0];

/** Which source has each turn of an epoch. */
export function sourcesInTurn(chunks: readonly TakingTurns[]): Uint32Array {
  const sources = new Uint32Array(chunks.reduce((sum, { turns }) => sum + turns.length, 0));
  for (const { source, turns } of chunks) for (let at = 0; at < turns.length; at++) sources[turns[at]] = source;
  return sources;
}

/** The same records, in chunks that are read one after the other. */
export function withoutTurns(chunks: Chunk[]): Chunk[] {
  if (!takeTurns(chunks)) return chunks;
  const sources = sourcesInTurn(chunks);
  const byTurn = new Array<Entry | undefined>(sources.length);
  for (const chunk of chunks) {
    for (const [at, entry] of entriesOf(chunk).entries()) {
      byTurn[chunk.turns[chunk.kind === 'lines' ? (entry.origin as number) - chunk.origin : at]] = entry;
    }
  }
  const runs: EntriesChunk[] = [];
  for (const [turn, source] of sources.entries()) {
    if (runs.at(-1)?.source !== source) runs.push({ kind: 'entries', source, entries: [] });
    const entry = byTurn[turn];
    if (entry) runs[runs.length - 1].entries.push(entry);
  }
  return runs;
}
