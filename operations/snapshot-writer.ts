import { randomUUID } from 'node:crypto';
import { markerOf } from '../connectors/kinesis/snapshot-part.js';
import type { LineWriter } from './client/line-writer.js';

/** A quarter of what a shard takes in a second, as for other records. */
const PART_BYTES = 256 * 1024;
/** One key keeps all parts, and all snapshots, in one shard and so in order. */
const PARTITION_KEY = 'all';

/** Sends the rows of one snapshot as numbered parts. The table takes none of them until `finish` has sent the last. */
export class SnapshotWriter {
  readonly #id = randomUUID();
  #part = 0;
  #header = '';
  #lines: string[] = [];
  #bytes = 0;

  constructor(private readonly writer: LineWriter) {}

  async write(line: string, header = ''): Promise<void> {
    const bytes = Buffer.byteLength(line) + 1;
    if (this.#lines.length > 0 && (header !== this.#header || this.#bytes + bytes > PART_BYTES))
      await this.#send(false);
    this.#header = header;
    this.#lines.push(line);
    this.#bytes += bytes;
    // A row that is too long for a record must be refused now, while the caller still knows which one it is.
    if (this.#bytes > PART_BYTES) await this.#send(false);
  }

  finish(): Promise<void> {
    return this.#send(true);
  }

  #send(isLast: boolean): Promise<void> {
    const marker = markerOf({ id: this.#id, part: this.#part++, isLast });
    const lines = this.#lines.splice(0);
    this.#bytes = 0;
    // No two parts have the same marker, so the writer never packs them into one record.
    return this.writer.write(PARTITION_KEY, lines.join('\n'), marker + (lines.length > 0 ? this.#header : ''));
  }
}
