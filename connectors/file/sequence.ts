import type { Piece } from '../../formats/format.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Chunk, EntriesChunk, LinesChunk } from '../../pipeline/input.js';
import { NextTimes } from './next-times.js';
import { type SourceFeed, sizeOfPiece } from './source-feed.js';

/** How far one source has got in the merge. */
interface Head {
  source: number;
  nextTimes: NextTimes;
  /** The times of some of its records. Those before `next` have had their turns, which are noted in `turns`. */
  times: Float64Array;
  turns: Uint32Array;
  next: number;
}

/** Merges the sources' feeds by time. */
export class Sequence {
  readonly #heads: Head[];

  constructor(
    graph: Graph,
    private readonly feeds: SourceFeed[],
  ) {
    this.#heads = graph.sources.map((step, source) => ({
      source,
      nextTimes: new NextTimes(step, feeds[source]),
      times: new Float64Array(0),
      turns: new Uint32Array(0),
      next: 0,
    }));
  }

  /**
   * Waits until every open source has a record, then returns as much as it can without another read. The chunks have
   * `turns` if they are of several sources.
   */
  async next(maxRecords: number): Promise<Chunk[]> {
    const open = this.#heads.filter(({ source }) => !this.feeds[source].ended);
    for (const { source } of open) {
      const feed = this.feeds[source];
      feed.ended = !(await feed.fill());
      if (feed.ended) return [{ kind: 'signal', source, signal: { kind: 'end' } }];
    }
    return open.length === 1 ? this.#takeAlone(open[0].source, maxRecords) : this.#merge(open, maxRecords);
  }

  #takeAlone(source: number, maxRecords: number): Chunk[] {
    const chunks: Chunk[] = [];
    for (let room = maxRecords; room > 0 && this.feeds[source].next; ) {
      const piece = this.feeds[source].take(room);
      room -= sizeOfPiece(piece);
      const [last, chunk] = [chunks.at(-1), this.#chunkOf(source, piece)];
      if (last?.kind === 'entries' && chunk.kind === 'entries') last.entries.push(...chunk.entries);
      else chunks.push(chunk);
    }
    return chunks;
  }

  async #merge(open: Head[], maxRecords: number): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    const take = (head: Head) => {
      const { source, next, times, turns } = head;
      if (next === 0) return;
      chunks.push({ ...this.#chunkOf(source, this.feeds[source].take(next)), turns: turns.slice(0, next) });
      Object.assign(head, { times: times.subarray(next), next: 0 });
    };
    for (let turn = 0; turn < maxRecords && open.every(({ source }) => this.feeds[source].next); ) {
      for (const head of open.filter(({ times }) => times.length === 0)) {
        head.times = await head.nextTimes.read(maxRecords);
        head.turns = new Uint32Array(head.times.length);
      }
      turn = giveTurns(open, turn, maxRecords);
      for (const head of open) if (head.next === head.times.length) take(head);
    }
    for (const head of open) take(head);
    return chunks;
  }

  #chunkOf(source: number, piece: Piece): LinesChunk | EntriesChunk {
    if (!('count' in piece)) return { kind: 'entries', source, entries: ['part' in piece ? piece.part : piece] };
    const { origin, bytes, context } = piece;
    return { kind: 'lines', source, format: this.feeds[source].format, origin, bytes, context };
  }
}

/**
 * Gives each turn to the source whose next record is earliest, or to the first of those that tie, until one has no more
 * times. Returns the next turn.
 */
function giveTurns(heads: readonly Head[], first: number, limit: number): number {
  for (let turn = first; turn < limit; ) {
    let earliest = heads[0];
    for (let at = 1; at < heads.length; at++) {
      if (heads[at].times[heads[at].next] < earliest.times[earliest.next]) earliest = heads[at];
    }
    earliest.turns[earliest.next++] = turn++;
    if (earliest.next === earliest.times.length) return turn;
  }
  return limit;
}
