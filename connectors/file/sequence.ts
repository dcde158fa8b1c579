import { copyValue, NotAValue } from '../../base/values/check.js';
import type { Piece } from '../../formats/format.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Chunk, EntriesChunk, Entry, LinesChunk } from '../../pipeline/input.js';
import { DEFAULT_RULES } from '../../pipeline/rules.js';
import { entriesOf, SourceReader } from '../../pipeline/source.js';
import { type SourceFeed, sizeOfPiece } from './source-feed.js';

/** Merges the sources' feeds by time. */
export class Sequence {
  readonly #readers: SourceReader[];
  /** The time of each source's next record, once it has been looked at. */
  readonly #times: (number | undefined)[] = [];

  constructor(
    graph: Graph,
    private readonly feeds: SourceFeed[],
  ) {
    this.#readers = graph.sources.map((source) => new SourceReader(source, DEFAULT_RULES));
  }

  /** Waits until every open source has a record, then returns as much as it can without another read. */
  async next(maxRecords: number): Promise<Chunk[]> {
    const open = [...this.feeds.keys()].filter((source) => !this.feeds[source].ended);
    for (const source of open) {
      const feed = this.feeds[source];
      feed.ended = !(await feed.fill());
      if (feed.ended) return [{ kind: 'signal', source, signal: { kind: 'end' } }];
    }
    const chunks: Chunk[] = [];
    for (let room = maxRecords; room > 0; ) {
      const alone = open.length === 1;
      const source = alone ? open[0] : await this.#earliest(open);
      const piece = this.feeds[source].take(alone ? room : 1);
      this.#times[source] = undefined;
      room -= sizeOfPiece(piece);
      const chunk = this.#chunkOf(source, piece);
      append(chunks, alone ? chunk : { kind: 'entries', source, entries: entriesOf(chunk) });
      if (!this.feeds[source].next) break;
    }
    return chunks;
  }

  /** The source whose next record is earliest. A record that has no time, or cannot be read, counts as earliest. */
  async #earliest(open: number[]): Promise<number> {
    let [earliest, earliestTime] = [open[0], Infinity];
    for (const source of open) {
      if (this.#times[source] === undefined) {
        const [entry, another] = entriesOf(this.#chunkOf(source, this.feeds[source].peek()));
        if (another) this.feeds[source].splitNextLine();
        this.#times[source] = (entry && (await this.#readers[source].timeOf(disposable(entry)))) ?? -Infinity;
      }
      const time = this.#times[source];
      if (time < earliestTime) [earliest, earliestTime] = [source, time];
    }
    return earliest;
  }

  #chunkOf(source: number, piece: Piece): LinesChunk | EntriesChunk {
    if (!('count' in piece)) return { kind: 'entries', source, entries: ['part' in piece ? piece.part : piece] };
    const { origin, bytes, context } = piece;
    return { kind: 'lines', source, format: this.feeds[source].format, origin, bytes, context };
  }
}

/** A `parse` function may edit the row that it is given, and the row will be parsed again in its lane. */
function disposable(entry: Entry): Entry {
  try {
    return 'value' in entry ? { ...entry, value: copyValue(entry.value) } : entry;
  } catch (error) {
    if (error instanceof NotAValue) return entry;
    throw error;
  }
}

function append(chunks: Chunk[], chunk: LinesChunk | EntriesChunk): void {
  const last = chunks.at(-1);
  if (last?.kind === 'entries' && chunk.kind === 'entries' && last.source === chunk.source)
    last.entries.push(...chunk.entries);
  else chunks.push(chunk);
}
