import { RunError } from '../../base/errors.js';
import type { Item } from '../ports.js';
import { pack, unpack } from './container.js';
import type { Deadline, Runtime } from './runtime.js';
import { Waiting } from './waiting.js';

/** What is known about the attempts at one piece of work. */
interface Note {
  work: string;
  /** Processes that started on it. A record that kills or hangs its process makes every try a new one. */
  starts: number;
  /** The call under way. `exact` is false if later calls went by without a note. */
  running: { id: string; ordinal: number; exact: boolean } | null;
  /** The run of `STRIDE` calls that are noted one by one. */
  watched: number;
  suspect: { id: string; deaths: number } | null;
  guilty: string[];
  /** Tries that ran out of time with no record to blame. */
  overruns: number;
}

const STARTS_BEFORE_TRACING = 3;
/** A process may also die by chance, but hardly this often in a row at one call. */
const DEATHS_TO_CONVICT = 4;
const STRIDE = 128;

/** By process, the isolations whose calls are being noted. */
const watching = new WeakMap<Runtime, Set<Isolation>>();

/** Call when the process is about to end for a reason that is not the fault of the record under way. */
export async function acquitAll(runtime: Runtime): Promise<void> {
  await Promise.allSettled([...(watching.get(runtime) ?? [])].map((isolation) => isolation.acquit()));
}

export const triesKey = (headKey: string): string => `tries:${headKey}`;

/**
 * Finds the record that keeps killing or hanging a lane's process. Normally it costs one write per lane when a
 * process starts. Once starts pile up on the same work, calls into user code are noted in the table before they
 * are made, and one that is found unfinished again and again is refused. One instance serves one invocation.
 */
export class Isolation {
  #note: Note | undefined;
  #version = 0;
  #ordinal = 0;
  #interruption: { error: unknown } | undefined;
  #lastRequest = Promise.resolve();
  /** Stays on for the rest of the invocation, because the record may lie further on in the batch. */
  tracing = false;

  constructor(
    private readonly runtime: Runtime,
    readonly key: string,
    private readonly deadline: Deadline,
  ) {}

  /** The most input records to take as one epoch. */
  get maxRecords(): number {
    return this.tracing ? Math.max(1, Math.floor(STRIDE / 2 ** (this.#note?.overruns ?? 0))) : Infinity;
  }

  /** Call before running user code. `work` names where the lane stands, and `item` is this key's, freshly read. */
  async begin(item: Item | undefined, work: string): Promise<void> {
    const stored = item && unpack<Note>('tries', item.data);
    const note: Note = stored?.work === work ? stored : this.#firstNote(work);
    this.#note = note;
    this.#version = item?.version ?? 0;
    this.#ordinal = 0;
    if (!this.runtime.started.has(this.key)) {
      note.starts++;
      if (note.running) this.#blame(note, note.running);
      await this.#write(null);
      this.runtime.started.add(this.key);
    }
    this.tracing ||= note.starts >= STARTS_BEFORE_TRACING;
  }

  #firstNote(work: string): Note {
    const [starts, overruns] = this.tracing ? [STARTS_BEFORE_TRACING, this.#note?.overruns ?? 0] : [0, 0];
    return { work, starts, running: null, watched: 0, suspect: null, guilty: [], overruns };
  }

  #blame(note: Note, { id, ordinal, exact }: NonNullable<Note['running']>): void {
    note.watched = Math.floor(ordinal / STRIDE);
    if (!exact) return;
    note.suspect = { id, deaths: note.suspect?.id === id ? note.suspect.deaths + 1 : 1 };
    if (note.suspect.deaths < DEATHS_TO_CONVICT) return;
    note.guilty.push(id);
    this.runtime.ports.telemetry.warn(`a record ended its process ${DEATHS_TO_CONVICT} times, and follows on_error.`);
  }

  /** The id '' stands for work that no record can be blamed for, such as a timer's. */
  readonly beforeCall = async (id: string): Promise<boolean> => {
    const note = this.#note as Note;
    const ordinal = this.#ordinal++;
    const exact = Math.floor(ordinal / STRIDE) === note.watched;
    const allowed = !note.guilty.includes(id);
    try {
      if (this.#interruption) throw this.#interruption.error;
      if (this.deadline.isNearlyOver) throw this.#overrun(note);
      if (exact || ordinal % STRIDE === 0) await this.#write({ id, ordinal, exact: exact && allowed && id !== '' });
    } catch (error) {
      this.#interruption = { error };
      throw error;
    }
    return allowed;
  };

  #overrun(note: Note): RunError {
    note.overruns++;
    return new RunError(
      `one epoch does not fit in an invocation of ${Math.round(this.deadline.totalMs / 1000)} s. If this repeats, ` +
        "raise the function's timeout, and lower the source's batch_size. The records wait in the stream.",
    );
  }

  /** Runs user code. If the process outlives it, for better or worse, no record is left under suspicion. */
  async watch<T>(run: () => Promise<T>): Promise<T> {
    if (!this.tracing) return run();
    const watched = watching.get(this.runtime) ?? new Set();
    watching.set(this.runtime, watched.add(this));
    try {
      return await this.#trace(run);
    } finally {
      watched.delete(this);
    }
  }

  /** Clears the note of the call under way, and lets no other call begin. */
  async acquit(): Promise<void> {
    this.#interruption ??= { error: new Waiting('the process is ending.') };
    (this.#note as Note).suspect = null;
    await this.#write(null);
  }

  async #trace<T>(run: () => Promise<T>): Promise<T> {
    const [outcome] = await Promise.allSettled([run()]);
    if (this.#interruption) {
      await this.#inTurn(async () => {
        // The write that failed may have landed.
        const [item] = await this.runtime.ports.table.read([this.key]);
        this.#version = item?.version ?? 0;
      });
    } else {
      (this.#note as Note).suspect = null;
    }
    await this.#write(null);
    if (this.#interruption) throw this.#interruption.error;
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** An acquittal can come at any moment, and must not use a version that a request under way is about to change. */
  #inTurn(request: () => Promise<void>): Promise<void> {
    const result = this.#lastRequest.then(request);
    this.#lastRequest = result.catch(() => {});
    return result;
  }

  #write(running: Note['running']): Promise<void> {
    return this.#inTurn(async () => {
      const data = pack('tries', { ...this.#note, running });
      if (!(await this.runtime.ports.table.write(this.key, this.#version, ++this.#version, data))) {
        throw new Waiting('another invocation is working on this lane.');
      }
    });
  }
}
