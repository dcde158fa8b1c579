import { RunError, ShardlineError, UsageError } from '../../base/errors.js';
import { fileOrigin } from '../../base/origin.js';
import type { Piece } from '../../formats/format.js';
import { extensionOf, FORMATS, type FormatName, formatWithExtension } from '../../formats/registry.js';
import type { Graph } from '../../pipeline/graph.js';
import { hintsOf } from '../../pipeline/named-fields.js';
import type { Step } from '../../pipeline/step.js';
import { type BlockOptions, blocksOf } from './blocks.js';
import { EMPTY_PREFIX, extended, type Prefix, samePrefix } from './checksum.js';
import { CutShort, unpacked } from './gunzip.js';
import { ChangedInputError } from './input-cursor.js';
import type { Reader } from './source-feed.js';
import { cannot } from './system-error.js';

export interface FileOptions extends BlockOptions {
  graph: Graph;
  source: Step<'source'>;
  /** The file's place in the run's list of inputs. */
  number: number;
  checksummed: boolean;
  /** What an earlier run read. Unless the file still starts that way, it is refused. */
  expected?: Prefix;
  warn?(message: string): void;
}

/** A file or pipe, from its bytes to its records. */
export class FileReader implements Reader {
  read = EMPTY_PREFIX;
  readonly format: FormatName;
  readonly #extension: string | undefined;

  constructor(
    private readonly path: string,
    private readonly options: FileOptions,
  ) {
    this.#extension = extensionOf(path.replace(/\.gz(ip)?$/i, ''));
    this.format = options.source.format ?? formatWithExtension(this.#extension);
  }

  get verified(): boolean {
    return this.read.bytes >= (this.options.expected?.bytes ?? 0);
  }

  async *pieces(): AsyncGenerator<Piece[]> {
    const { blockBytes, signal, graph, source, number, warn } = this.options;
    const file = { extension: this.#extension, warn: (message: string) => warn?.(`${this.path}: ${message}`) };
    try {
      const framer = FORMATS[this.format].frame(fileOrigin(number, 1), file, hintsOf(source, graph));
      let damage: string | undefined;
      try {
        for await (const block of unpacked(this.#blocks(), blockBytes)) {
          for (let at = 0; at < block.length; at += blockBytes) yield framer.push(block.subarray(at, at + blockBytes));
        }
      } catch (error) {
        if (!(error instanceof CutShort)) throw error;
        damage = error.message;
      }
      yield framer.end(damage);
    } catch (error) {
      if (signal?.aborted || error instanceof ChangedInputError) throw error;
      throw new (error instanceof ShardlineError ? UsageError : RunError)(cannot('read', this.path, error));
    }
  }

  async verify(): Promise<void> {
    for await (const _ of this.#blocks());
    if (this.read.bytes !== this.options.expected?.bytes) throw new ChangedInputError(this.path);
  }

  async *#blocks(): AsyncGenerator<Buffer> {
    const { checksummed, expected = EMPTY_PREFIX } = this.options;
    for await (const block of blocksOf(this.path, this.options)) {
      const due = expected.bytes - this.read.bytes;
      if (due > 0 && due <= block.length && !samePrefix(extended(this.read, block.subarray(0, due)), expected)) {
        throw new ChangedInputError(this.path);
      }
      this.read = checksummed ? extended(this.read, block) : { bytes: this.read.bytes + block.length, crc: 0 };
      yield block;
    }
    if (!this.verified) throw new ChangedInputError(this.path);
  }
}
