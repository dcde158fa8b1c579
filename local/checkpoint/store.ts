import { open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { packSections, readSections } from '../../functions/lane/sections.js';
import type { Metrics } from '../../pipeline/counts.js';
import { messageOf, RunError, UsageError } from '../../pipeline/errors.js';
import type { InputCursor } from '../files/input.js';
import { cannot, codeOf } from '../files/system-error.js';
import type { OutputCursors } from '../run/destinations.js';
import { claimStateDir, STATE_FILES } from './state-dir.js';

const CHECKPOINT = { name: 'the checkpoint', letter: 'C', version: 1 };
const LINK = { name: "the checkpoint's state", letter: 'L', version: 1 };
const CHECKPOINT_FILE = STATE_FILES.run;
const LINK_FILE = /^state-\d+$/;
/** Bounds the files that a restart must read when changes are small beside the snapshot. */
const MAX_LINKS = 200;

/** How far a run had come at an epoch boundary. */
export interface Checkpoint {
  pipeline: string;
  epoch: number;
  input: InputCursor;
  outputs: OutputCursors;
  counts: Metrics;
}

/** A file of what the lanes saved at one epoch. The first of a chain holds snapshots, the rest changes. */
interface Link {
  epoch: number;
  bytes: number;
}

/** A state directory. The checkpoint is replaced in one rename, after all that it names is durable. */
export class CheckpointStore {
  #chain: Link[] = [];
  /** The chain is an earlier run's, whose code may have given its state another schema. */
  #isInherited = false;
  #unlock = () => {};

  constructor(readonly folder: string) {}

  /** Locks the directory, and returns what it holds. */
  async open(): Promise<{ checkpoint: Checkpoint; state: Uint8Array[] } | undefined> {
    this.#unlock = await claimStateDir(this.folder, 'run');
    if (!(await readdir(this.folder)).includes(CHECKPOINT_FILE)) return undefined;
    try {
      const bytes = await readFile(join(this.folder, CHECKPOINT_FILE));
      const { chain, ...checkpoint } = readSections(
        CHECKPOINT,
        bytes,
        true,
        (it: Checkpoint & { chain: Link[] }) => it,
      );
      this.#chain = chain;
      this.#isInherited = true;
      const state: Uint8Array[] = [];
      for (const link of chain) state.push(...(await this.#readLink(link)));
      return { checkpoint, state };
    } catch (error) {
      const what =
        codeOf(error) === 'ENOENT' ? 'the checkpoint is damaged: one of its state files is missing.' : messageOf(error);
      throw new UsageError(
        `Cannot resume from ${this.folder}: ${what} To start again from the beginning, delete that directory.`,
      );
    }
  }

  /** Whether a new chain is due: for each run, and when the changes have come to outweigh the snapshot. */
  get needsSnapshot(): boolean {
    if (this.#isInherited) return true;
    const [snapshot, ...changes] = this.#chain;
    return (
      !snapshot || changes.length >= MAX_LINKS || changes.reduce((sum, link) => sum + link.bytes, 0) > snapshot.bytes
    );
  }

  async write(checkpoint: Checkpoint, state: readonly Uint8Array[], isSnapshot: boolean): Promise<void> {
    const { epoch } = checkpoint;
    const chain = isSnapshot ? [] : [...this.#chain];
    try {
      if (state.length > 0) {
        const bytes = packSections(LINK, { epoch, count: state.length }, state, true);
        await this.#writeDurably(`state-${epoch}`, bytes);
        chain.push({ epoch, bytes: bytes.length });
      }
      await this.#writeDurably('checkpoint.new', packSections(CHECKPOINT, { ...checkpoint, chain }, [], true));
      await rename(join(this.folder, 'checkpoint.new'), join(this.folder, CHECKPOINT_FILE));
      this.#chain = chain;
      this.#isInherited = false;
      await this.#syncFolder();
      if (isSnapshot) await this.#removeUnused();
    } catch (error) {
      throw new RunError(
        `${cannot('write', `the checkpoint in ${this.folder}`, error)} The same command resumes from the last one.`,
      );
    }
  }

  close(): void {
    this.#unlock();
  }

  async #readLink({ epoch }: Link): Promise<Uint8Array[]> {
    const bytes = await readFile(join(this.folder, `state-${epoch}`));
    return readSections(LINK, bytes, true, (header: { epoch: number; count: number }, sections) => {
      if (header.epoch !== epoch) throw new Error(`state-${epoch} belongs to another checkpoint`);
      return Array.from({ length: header.count }, () => sections.bytes());
    });
  }

  async #writeDurably(name: string, bytes: Uint8Array): Promise<void> {
    const file = await open(join(this.folder, name), 'w');
    try {
      await file.writeFile(bytes);
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  async #syncFolder(): Promise<void> {
    // Windows cannot open a folder, and makes renames durable by itself.
    if (process.platform === 'win32') return;
    const folder = await open(this.folder);
    await folder.sync().finally(() => folder.close());
  }

  async #removeUnused(): Promise<void> {
    const used = this.#chain.map((link) => `state-${link.epoch}`);
    for (const name of await readdir(this.folder)) {
      if (LINK_FILE.test(name) && !used.includes(name)) await rm(join(this.folder, name));
    }
  }
}
