import { type Chunk, closeSnapshot, openSnapshot } from '../../pipeline/input.js';
import type { Prefix } from './checksum.js';
import type { SourceCursor } from './input-cursor.js';
import { type Reader, SourceFeed } from './source-feed.js';

/** As `OpenFile`. A reader that follows its file calls `waitForMore` at the file's current end. */
export type OpenTableFile = (expected: Prefix | undefined, waitForMore: () => Promise<void>) => Reader;

/** A table's files, one after the other. Unlike a stream's, a followed one is never waited for. */
export class TableFiles {
  readonly #feed: SourceFeed;
  /** How many files have been closed as snapshots, and whether the next has been opened as one. */
  #closed: number;
  #isOpen: boolean;
  /** The feed's search for its next piece, which lasts while it is held at the end of a followed file. */
  #filling: Promise<void> | undefined;
  #caller: { resolve(hasNext: boolean): void; reject(error: unknown): void } | undefined;
  #readOn = () => {};

  constructor(
    private readonly source: number,
    private readonly areSnapshots: boolean,
    files: readonly OpenTableFile[],
    start: SourceCursor,
  ) {
    const waitForMore = () =>
      new Promise<void>((resolve) => {
        this.#readOn = resolve;
        this.#caller?.resolve(false);
      });
    this.#feed = new SourceFeed(
      files.map((open) => (expected) => open(expected, waitForMore)),
      start,
    );
    this.#closed = start.finished.length;
    this.#isOpen = start.taken > 0 || start.parts !== undefined;
  }

  get cursor(): SourceCursor {
    return this.#feed.cursor;
  }

  verify(): Promise<void> {
    return this.#feed.verify();
  }

  /** The next chunks, or none at the current end of the files. */
  async next(maxRecords: number): Promise<Chunk[]> {
    const hasNext = await this.#fill();
    const chunks = this.areSnapshots ? this.#snapshotSignals(hasNext) : [];
    return hasNext ? chunks.concat(this.#feed.takeChunks(this.source, maxRecords)) : chunks;
  }

  /** The readers' signal must have been aborted, or a followed file would be read on. */
  async close(): Promise<void> {
    this.#readOn();
    await this.#filling;
    await this.#feed.close();
  }

  #fill(): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#caller = { resolve, reject };
      this.#readOn();
      this.#filling ??= this.#feed.fill().then(
        (hasNext) => {
          this.#filling = undefined;
          this.#caller?.resolve(hasNext);
        },
        (error) => this.#caller?.reject(error),
      );
    });
  }

  /** An empty file is a snapshot too. */
  #snapshotSignals(hasNext: boolean): Chunk[] {
    const signals: Chunk[] = [];
    for (; this.#closed < this.cursor.finished.length; this.#closed++) {
      if (!this.#isOpen) signals.push(openSnapshot(this.source));
      signals.push(closeSnapshot(this.source));
      this.#isOpen = false;
    }
    if (hasNext && !this.#isOpen) signals.push(openSnapshot(this.source));
    this.#isOpen = hasNext;
    return signals;
  }
}
