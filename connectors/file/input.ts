import { UsageError } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Chunk } from '../../pipeline/input.js';
import { withoutTurns } from '../../pipeline/turns.js';
import { sizeOf } from './blocks.js';
import { FileReader } from './file-reader.js';
import { checkCursor, type InputCursor, type InputFile, inputCursor } from './input-cursor.js';
import { type Records, recordsReader } from './records-reader.js';
import { Sequence } from './sequence.js';
import { type OpenFile, SourceFeed, START } from './source-feed.js';
import { cannot } from './system-error.js';

export type { InputCursor } from './input-cursor.js';

/** Its place in the list of inputs is the `file` of `fileOrigin`. */
export interface Input {
  source: number;
  /** '-' is standard input. */
  path: string;
  /** Read instead of a file. `path` is then only the name in their origins. */
  records?: Records;
}

export interface ReadOptions {
  /** How much of a file goes into one epoch, give or take a record. */
  chunkBytes: number;
  /** A function is asked before each epoch. */
  maxRecords?: number | (() => number);
  /** Waits for the last file of each source to grow, instead of ending the source. */
  follow?: boolean;
  /** Checksums what is read, without which a cursor cannot be resumed from. Implied by `resume`. */
  resumable?: boolean;
  resume?: InputCursor;
  /** Saves a copy: the bytes of a lines chunk are then valid only until the next epoch is asked for. */
  reuseBuffers?: boolean;
  /** Lets chunks have `turns`, so that the lines of several sources need not be decoded here. */
  keepTurns?: boolean;
  /** Ends the reading without ending the sources. */
  signal?: AbortSignal;
  /** Is told what was inferred about a file, such as its title rows. */
  warn?(message: string): void;
}

export interface InputEpoch {
  chunks: Chunk[];
  /** Resumes just after these chunks. */
  cursor: InputCursor;
  /** As stored, so compressed for gzip. The total is null for a pipe or under `follow`. */
  bytesRead: number;
  bytesTotal: number | null;
}

/**
 * Puts the inputs in their one sequence: each source's files in turn, and among sources the earliest record first.
 * Whatever has been read is yielded before waiting for more.
 */
export async function* readInputs(graph: Graph, inputs: Input[], options: ReadOptions): AsyncGenerator<InputEpoch> {
  const { resume, signal, maxRecords = Infinity } = options;
  const sized = inputs.map(withSize);
  if (resume) checkCursor(resume, sized, graph.sources.length);
  const isFollowed = (number: number) =>
    Boolean(options.follow) && inputs.findLastIndex((input) => input.source === inputs[number].source) === number;
  const files = sized.map((file, number) => (isFollowed(number) ? { ...file, size: null } : file));
  const bytesTotal = files.reduce<number | null>(
    (sum, { size }) => (sum === null || size === null ? null : sum + size),
    0,
  );

  const checksummed = Boolean(options.resumable || resume);
  const shared = { graph, signal, checksummed, warn: options.warn, blockBytes: options.chunkBytes };
  const feeds = graph.sources.map((source, sourceNumber) => {
    const start = resume?.sources[sourceNumber] ?? START;
    const numbers = inputs.flatMap((input, number) => (input.source === sourceNumber ? [number] : []));
    const openers = numbers.map((number, place): OpenFile => {
      const { path, records } = inputs[number];
      if (records) return () => recordsReader(records, number, signal);
      const follow = isFollowed(number) && place >= start.finished.length;
      return (expected) => new FileReader(path, { ...shared, source, number, follow, expected });
    });
    return new SourceFeed(openers, start);
  });

  const sequence = new Sequence(graph, feeds);
  try {
    for (const feed of feeds) await feed.verify();
    while (feeds.some((feed) => !feed.ended) && !signal?.aborted) {
      const merged = await sequence.next(typeof maxRecords === 'number' ? maxRecords : maxRecords());
      const views = options.keepTurns ? merged : withoutTurns(merged);
      const chunks = options.reuseBuffers ? views : views.map(withOwnBytes);
      const sources = feeds.map((feed) => feed.cursor);
      const bytesRead = sources.flatMap((it) => [...it.finished, it.read]).reduce((sum, it) => sum + it.bytes, 0);
      yield { chunks, cursor: inputCursor(files, sources), bytesRead, bytesTotal };
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    for (const feed of feeds) await feed.close();
  }
}

const withOwnBytes = (chunk: Chunk): Chunk =>
  chunk.kind === 'lines' ? { ...chunk, bytes: new Uint8Array(chunk.bytes) } : chunk;

function withSize({ source, path, records }: Input): InputFile {
  try {
    return { source, path, size: records ? null : sizeOf(path) };
  } catch (error) {
    throw new UsageError(cannot('read', path, error));
  }
}
