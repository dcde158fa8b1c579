import { UsageError } from '../../base/errors.js';
import type { Chunk } from '../../pipeline/input.js';
import { type FileOptions, FileReader } from './file-reader.js';
import type { SourceCursor } from './input-cursor.js';
import { START } from './source-feed.js';
import { type OpenTableFile, TableFiles } from './table-files.js';
import { damageIn, type WholeInput } from './whole-input.js';

/** An S3 request costs more than a look at a file. */
const OBJECT_POLL_MS = 1000;

/** A table's last input, if that is read again when it changes. */
export interface Reread {
  input: WholeInput;
  path: string;
  isObject: boolean;
  options: Omit<FileOptions, 'expected' | 'bytes'>;
}

/** All that a table is fed: files that are read once, and then perhaps each version of one more input. */
export class TableFeed {
  readonly #files: TableFiles;
  /** The last version that was begun. Its `files` are unset until a resumed run has found it again. */
  #whole: { version: string; start: SourceCursor; files?: TableFiles } | undefined;
  /** The last version that was looked at, good or not, and the last problem that the user was told of. */
  #seen: string | undefined;
  #told: string | undefined;
  #nextLookMs = 0;

  constructor(
    private readonly source: number,
    private readonly areSnapshots: boolean,
    files: readonly OpenTableFile[],
    private readonly reread: Reread | undefined,
    { whole, ...start }: SourceCursor,
  ) {
    // An earlier run may have read the last file as an ordinary one.
    const isPast = reread && start.finished.length >= files.length;
    const finished = start.finished.slice(0, files.length);
    this.#files = new TableFiles(source, areSnapshots, files, isPast ? { ...START, finished } : start);
    this.#whole = reread && whole && { version: whole.version, start: whole.cursor };
    if (whole && whole.cursor.finished.length > 0) this.#seen = whole.version;
  }

  get cursor(): SourceCursor {
    if (!this.#whole) return this.#files.cursor;
    const { version, start, files } = this.#whole;
    return { ...this.#files.cursor, whole: { version, cursor: files?.cursor ?? start } };
  }

  verify(): Promise<void> {
    return this.#files.verify();
  }

  /** The next chunks, or none if the table has been read to its current end. */
  async next(maxRecords: number): Promise<Chunk[]> {
    for (;;) {
      for (const files of [this.#files, this.#whole?.files]) {
        const chunks = (await files?.next(maxRecords)) ?? [];
        if (chunks.length > 0) return chunks;
      }
      if (!this.reread || !(await this.#beginNewVersion(this.reread))) return [];
    }
  }

  async close(): Promise<void> {
    await this.#files.close();
    await this.#whole?.files?.close();
  }

  async #beginNewVersion({ input, path, isObject, options }: Reread): Promise<boolean> {
    if (performance.now() < this.#nextLookMs) return false;
    this.#nextLookMs = !options.follow ? Infinity : isObject ? performance.now() + OBJECT_POLL_MS : 0;
    const found = await input.read(this.#seen);
    if (!found) return false;
    const before = this.#whole;
    const refuse = (why: string) => {
      if (!before) throw new UsageError(`Cannot read ${path}: ${why}`);
      if (why !== this.#told)
        options.warn?.(`Table "${options.source.name}" keeps its rows. Cannot read ${path}: ${why}`);
      this.#told = why;
      return false;
    };
    if ('missing' in found) return refuse(found.missing);

    const { version, bytes } = found;
    this.#seen = version;
    const isResumed = before?.version === version && !before.files;
    // With no earlier rows to keep, a file's bad lines are dead letters, as they are for any source.
    const damage = !isResumed && (before || isObject) && (await damageIn({ ...options, name: path, bytes }));
    if (damage) return refuse(damage);
    this.#told = undefined;
    const start = isResumed ? before.start : START;
    const open = () => new FileReader(path, { ...options, bytes, checksummed: false });
    this.#whole = { version, start, files: new TableFiles(this.source, this.areSnapshots, [open], start) };
    return true;
  }
}
