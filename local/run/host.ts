import { setImmediate as nextTurn } from 'node:timers/promises';
import { Inbox } from '../../engine/inbox.js';
import { Lane, type Produced } from '../../engine/lane.js';
import type { Parcel } from '../../engine/parcel.js';
import type { Address, Topology } from '../../engine/topology.js';
import type { Chunk } from '../../pipeline/input.js';
import { MAIN, type Placement } from './placement.js';
import { SpentBuffers } from './spent-buffers.js';
import type { LaneReport } from './tally.js';

type Sent = Uint8Array | Parcel;

/** A parcel or a pulse on its way to a lane. */
export interface Mail {
  from: Address;
  to: Address;
  epoch: number;
  parcel: Sent | null;
  /** The epoch's lines, in shared memory. */
  input: readonly Chunk[];
}

export interface HostOptions {
  thread: number;
  files: readonly string[];
  firstEpoch: number;
  /** Saved state to start from, oldest first. */
  state: readonly Uint8Array[];
  /** Whether checkpoints are taken. */
  commits: boolean;
  /** Sends encoded mail to another thread. */
  post(thread: number, mail: Mail[]): void;
  /** Hears of each epoch of each lane that has results to write, even when there are none this time. */
  finish(epoch: number, produced: Produced<Sent>): Promise<void> | void;
  /** The split has done with an epoch. */
  onRead?(): void;
  fail(error: unknown): void;
}

interface Resident {
  address: Address;
  lane: Lane<Sent>;
  inbox: Inbox<Mail>;
  isBusy: boolean;
  /** The epoch that it has taken from its inbox and not finished. */
  running?: number;
}

const SPLIT: Address = { stage: 0, lane: 0 };

/** The lanes of one thread. Each runs as soon as an epoch is complete; the split runs when they have nothing to do. */
export class Host {
  readonly #residents = new Map<string, Resident>();
  readonly #reads: { epoch: number; chunks: Chunk[] }[] = [];
  readonly #spent = new SpentBuffers();
  readonly #isProjected: boolean;
  #isStopped = false;

  constructor(
    private readonly topology: Topology,
    private readonly placement: Placement,
    private readonly options: HostOptions,
  ) {
    const { thread, files, firstEpoch, state, commits } = options;
    this.#isProjected = topology.plan.sources.some((source) => source.reads);
    const sharesThread = (address: Address) => placement.threadOf(address) === thread;
    for (const stage of topology.stages) {
      for (let number = 0; number < stage.lanes; number++) {
        const address = { stage: stage.id, lane: number };
        if (stage.role === 'split' ? !placement.readers.includes(thread) : !sharesThread(address)) continue;
        const neverCommits = !commits || thread !== MAIN;
        const lane = new Lane<Sent>(topology, address, { files, onFailure: 'flow', sharesThread, neverCommits });
        for (const bytes of state) lane.restore(bytes);
        const inbox = new Inbox<Mail>(topology, address, firstEpoch);
        this.#residents.set(nameOf(address), { address, lane, inbox, isBusy: false });
      }
    }
  }

  read(epoch: number, chunks: Chunk[]): void {
    this.#reads.push({ epoch, chunks });
    this.#wake(this.#resident(SPLIT));
  }

  deliver(mail: Mail): void {
    const resident = this.#resident(mail.to);
    resident.inbox.accept(mail.from, mail.epoch, mail);
    this.#wake(resident);
  }

  /** No lane begins another epoch, so that no `forEach` sees what comes after a failure. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Only while no epoch is under way. */
  save(all: boolean): Uint8Array[] {
    return [...this.#residents.values()].flatMap(({ lane }) => lane.save(all) ?? []);
  }

  reports(): LaneReport[] {
    return [...this.#residents.values()].map(({ address, lane }) => ({
      lane: address.lane,
      lanes: this.topology.stages[address.stage].lanes,
      counts: lane.takeCounts(),
      hotKeys: lane.hotKeys(),
    }));
  }

  #resident(address: Address): Resident {
    return this.#residents.get(nameOf(address)) as Resident;
  }

  #wake(resident: Resident): void {
    if (resident.isBusy) return;
    resident.isBusy = true;
    const work = resident.address.stage === SPLIT.stage ? this.#runSplit(resident) : this.#runLane(resident);
    work.catch(this.options.fail);
  }

  async #runSplit(split: Resident): Promise<void> {
    for (let next = this.#reads.shift(); next && !this.#isStopped; next = this.#reads.shift()) {
      const { epoch, chunks } = next;
      const input = this.#isProjected ? chunks.filter((chunk) => chunk.kind === 'lines') : [];
      await this.#pass({ from: SPLIT, epoch, input }, await split.lane.read(chunks, epoch));
      this.#freeSpent();
      this.options.onRead?.();
      // Lets mail in first: finishing epochs frees memory, and other threads may be waiting on them.
      await nextTurn();
    }
    split.isBusy = false;
  }

  async #runLane(resident: Resident): Promise<void> {
    const { address, lane, inbox } = resident;
    for (let next = inbox.release(); next && !this.#isStopped; next = inbox.release()) {
      const { epoch, input } = next.items[0];
      resident.running = epoch;
      const parcels = next.items.flatMap((mail) => mail.parcel ?? []);
      await this.#pass({ from: address, epoch, input }, await lane.receive(epoch, parcels, input));
      resident.running = undefined;
      this.#freeSpent();
    }
    resident.isBusy = false;
  }

  async #pass(envelope: Omit<Mail, 'to' | 'parcel'>, produced: Produced<Sent>): Promise<void> {
    const { epoch } = envelope;
    const byThread = new Map<number, Mail[]>();
    for (const { stage, parcels } of produced.sends) {
      this.topology.lanesIn(stage, epoch).forEach((lane, at) => {
        const thread = this.placement.threadOf({ stage, lane });
        byThread.set(thread, [
          ...(byThread.get(thread) ?? []),
          { ...envelope, to: { stage, lane }, parcel: parcels[at] },
        ]);
      });
    }
    const { thread: own, post, finish } = this.options;
    for (const [thread, mail] of byThread) if (thread !== own) post(thread, mail);
    for (const mail of byThread.get(own) ?? []) this.deliver(mail);
    if (this.topology.plan.ordering === 'none' || produced.sends.length === 0) await finish(epoch, produced);
    this.#spent.add(epoch, produced.buffers);
  }

  /** Only this thread's lanes can still use its buffers: other threads are sent their own. */
  #freeSpent(): void {
    let oldest = Infinity;
    for (const { address, inbox, running } of this.#residents.values()) {
      if (address.stage !== SPLIT.stage) oldest = Math.min(oldest, running ?? inbox.next);
    }
    this.#spent.freeBefore(oldest);
  }
}

const nameOf = ({ stage, lane }: Address) => `${stage}/${lane}`;
