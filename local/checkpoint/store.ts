import { createReadStream } from 'node:fs';
import { readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, RunError, UsageError } from '../../base/errors.js';
import { packSections, readSections } from '../../base/sections.js';
import type { InputCursor } from '../../connectors/file/input.js';
import { syncFolder, writeDurably } from '../../connectors/file/savepoint-folder.js';
import { cannot, causeOf, codeOf } from '../../connectors/file/system-error.js';
import type { Manifest } from '../../engine/savepoint/manifest.js';
import type { Metrics } from '../../pipeline/counts.js';
import { type Link, needsSnapshot, withDelta } from '../../state/chain.js';
import type { OutputCursors } from '../run/destinations.js';
import { claimStateDir, STATE_FILES } from './state-dir.js';

const CHECKPOINT = { name: 'the checkpoint', letter: 'C', version: 1 };
const LINK = { name: "the checkpoint's state", letter: 'L', version: 1 };
const CHECKPOINT_FILE = STATE_FILES.run;
const PEEK_TRIES = 5;
const LINK_FILE = /^state-\d+$/;

/** How far a run had come at an epoch boundary. */
export interface Checkpoint {
  pipeline: string;
  epoch: number;
  input: InputCursor;
  outputs: OutputCursors;
  counts: Metrics;
  startedFrom?: StartedFrom | undefined;
}

/** Which savepoint a run started from, and what the run passes on from it to the next. */
export type StartedFrom = Pick<Manifest, 'epoch' | 'takenAtMs' | 'files' | 'counts'>;

/** A link of the chain is a file, named by the epoch of its last save. */
interface StateFile extends Link {
  epoch: number;
}

/** A state directory. The checkpoint is replaced in one rename, after all that it names is durable. */
export class CheckpointStore {
  #chain: StateFile[] = [];
  /** Whether the chain was written by an earlier run, whose code may have given the state another schema. */
  #isInherited = false;
  #unlock = () => {};

  constructor(readonly folder: string) {}

  /** Locks the directory, and returns what it holds. */
  async open(): Promise<{ checkpoint: Checkpoint; state: Uint8Array[] } | undefined> {
    this.#unlock = await claimStateDir(this.folder, 'run');
    if (!(await readdir(this.folder)).includes(CHECKPOINT_FILE)) return undefined;
    try {
      const { chain, ...stored } = await this.#read();
      this.#chain = chain;
      this.#isInherited = true;
      return stored;
    } catch (error) {
      const what =
        codeOf(error) === 'ENOENT' ? 'the checkpoint is damaged: one of its state files is missing.' : messageOf(error);
      throw new UsageError(
        `Cannot resume from ${this.folder}: ${what} To start again from the beginning, delete that directory.`,
      );
    }
  }

  /** What the directory holds, without locking it. A run may be replacing the checkpoint meanwhile. */
  async peek(): Promise<{ checkpoint: Checkpoint; state: Uint8Array[] }> {
    for (let tried = 1; ; tried++) {
      try {
        return await this.#read();
      } catch (error) {
        const isMissing = codeOf(error) === 'ENOENT';
        if (isMissing && tried < PEEK_TRIES) continue;
        const what = isMissing ? 'the checkpoint is damaged: one of its state files is missing.' : causeOf(error);
        throw new UsageError(`Cannot read the state in ${this.folder}: ${what}`);
      }
    }
  }

  /** Whether to start a new chain. Each run starts one, and starts another when the deltas outweigh the snapshot. */
  get needsSnapshot(): boolean {
    return this.#isInherited || needsSnapshot(this.#chain);
  }

  /** Whether this run has written a snapshot that a delta can follow. */
  get hasSnapshot(): boolean {
    return !this.#isInherited && this.#chain.length > 0;
  }

  write(checkpoint: Checkpoint, state: Uint8Array[], isSnapshot: boolean): Promise<void> {
    return this.#write(checkpoint, state, isSnapshot ? [] : this.#chain, checkpoint.epoch);
  }

  /** Gives the checkpoint other state. Its file needs a name that neither the old chain has nor a later epoch will. */
  replace(checkpoint: Checkpoint, state: Uint8Array[]): Promise<void> {
    return this.#write(checkpoint, state, [], this.#chain[0]?.epoch === 0 ? 1 : 0);
  }

  async #write(checkpoint: Checkpoint, state: Uint8Array[], earlier: StateFile[], epoch: number): Promise<void> {
    let chain = earlier;
    try {
      if (state.length > 0) {
        const write = (saves: Uint8Array[], level: number) => this.#writeLink(epoch, saves, level);
        chain = await withDelta(chain, state, { read: (links) => this.#readLinks(links), write });
      }
      await writeDurably(
        join(this.folder, 'checkpoint.new'),
        packSections(CHECKPOINT, { ...checkpoint, chain }, [], true),
      );
      await rename(join(this.folder, 'checkpoint.new'), join(this.folder, CHECKPOINT_FILE));
      this.#chain = chain;
      this.#isInherited = false;
      await syncFolder(this.folder);
      await this.#removeUnused();
    } catch (error) {
      throw new RunError(
        `${cannot('write', `the checkpoint in ${this.folder}`, error)} The same command resumes from the last one.`,
      );
    }
  }

  close(): void {
    this.#unlock();
  }

  async #read() {
    const bytes = await readFile(join(this.folder, CHECKPOINT_FILE));
    const { chain, ...checkpoint } = readSections(
      CHECKPOINT,
      bytes,
      true,
      (it: Checkpoint & { chain: StateFile[] }) => it,
    );
    return { chain, checkpoint, state: await this.#readLinks(chain) };
  }

  async #readLinks(links: readonly StateFile[]): Promise<Uint8Array[]> {
    const saves: Uint8Array[] = [];
    for (const { epoch } of links) {
      const bytes = await readShared(join(this.folder, `state-${epoch}`));
      readSections(LINK, bytes, true, (header: { epoch: number; count: number }, sections) => {
        if (header.epoch !== epoch) throw new Error(`state-${epoch} belongs to another checkpoint`);
        for (let save = 0; save < header.count; save++) saves.push(sections.bytes());
      });
    }
    return saves;
  }

  async #writeLink(epoch: number, saves: Uint8Array[], level: number): Promise<StateFile> {
    const bytes = packSections(LINK, { epoch, count: saves.length }, saves, true);
    await writeDurably(join(this.folder, `state-${epoch}`), bytes);
    return { epoch, level, bytes: bytes.length };
  }

  async #removeUnused(): Promise<void> {
    const used = this.#chain.map((link) => `state-${link.epoch}`);
    for (const name of await readdir(this.folder)) {
      if (LINK_FILE.test(name) && !used.includes(name)) await rm(join(this.folder, name));
    }
  }
}

/** Reads a file into memory that all threads share, so that a resume holds one copy of it and not one for each thread. */
async function readShared(path: string): Promise<Buffer> {
  const bytes = Buffer.from(new SharedArrayBuffer((await stat(path)).size));
  let filled = 0;
  for await (const block of createReadStream(path, { highWaterMark: 1 << 20 })) filled += block.copy(bytes, filled);
  return bytes;
}
