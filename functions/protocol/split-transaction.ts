import type { Chunk } from '../../pipeline/input.js';
import type { Item } from '../ports.js';
import { CONTROL_KEY, type Control, claimPlan, controlOf, HELD, lastDrawn, otherPlan } from './control.js';
import { type Head, headOf, lastDone } from './head.js';
import type { Isolation } from './isolation.js';
import { finalPlaces, type Place } from './layout.js';
import { Production } from './outbox.js';
import type { Runtime } from './runtime.js';
import { awaitsDraw, drawEpoch, lastDrawnBy, splitHeadOf, upgradeUnderWay } from './sequencer.js';
import { LaneTransaction, noDraw } from './transaction.js';
import { Waiting } from './waiting.js';

/** A step of a split lane or a tick: it makes one new epoch, and so must get past the sequencer. */
export class SplitTransaction {
  readonly #step: LaneTransaction;
  /** The last epoch that this lane has published. */
  #published: number;

  private constructor(
    private readonly runtime: Runtime,
    private readonly place: Place,
    private readonly isolation: Isolation,
    readonly control: Control,
    item: Item | undefined,
    private readonly tries: Item | undefined,
    /** The last epoch that every final lane has finished. */
    private readonly done: number,
  ) {
    const head = splitHeadOf(item, control);
    const draw = async (committed: Head) => {
      this.#published = await drawEpoch(runtime.ports.table, control, place, committed);
      return this.#published;
    };
    this.#published = lastDrawnBy(control, place, head);
    this.#step = new LaneTransaction(runtime, place, head, place.draws ? draw : noDraw);
  }

  /** Reads all that the step needs in one request. */
  static async read(runtime: Runtime, place: Place, isolation: Isolation): Promise<SplitTransaction> {
    const { ports, layout } = runtime;
    const finals = place.draws ? finalPlaces(layout) : [];
    const keys = [CONTROL_KEY, place.key, isolation.key, ...finals.map((final) => final.key)];
    const [first, item, tries, ...heads] = await ports.table.read(keys);
    const control = first ? controlOf(first) : await claimPlan(ports.table, layout, ports.clock.nowMs());
    if (control.plan !== layout.plan.id) {
      throw control.upgradingTo === layout.plan.id ? upgradeUnderWay() : otherPlan(control, layout.plan.id);
    }
    const done = Math.min(...finals.map((final, index) => lastDone(final, headOf(heads[index]))));
    return new SplitTransaction(runtime, place, isolation, control, item, tries, done);
  }

  get head(): Head {
    return this.#step.head;
  }

  /** Publishes the last commit unless that is known to have been done. `mayBeRetry` says that it is in doubt. */
  async catchUp(mayBeRetry: boolean): Promise<void> {
    const { place, head } = this;
    const needed = place.draws
      ? awaitsDraw(this.control, place, head) || (mayBeRetry && (head.unsettled || this.#published > this.done))
      : head.unsettled;
    if (needed) await this.#step.republish();
  }

  /** Throws if no epoch may begin. The seal covers a read of the sequencer that came just before it was stopped. */
  requireRunning(): void {
    if (this.control.upgradingTo !== null || this.head.sealed > this.control.generation) throw upgradeUnderWay();
    if (this.control.heldBy !== null) throw new Waiting(HELD);
  }

  /** Later lanes cannot refuse frames, so the split holds back for them. */
  get isBackedUp(): boolean {
    return lastDrawn(this.control) - this.done >= this.runtime.layout.plan.maxInFlight;
  }

  /** Call before `run`. `work` names where the input stands. */
  begin(work: string): Promise<void> {
    return this.isolation.begin(this.tries, `${this.head.born}/${work}`);
  }

  /** Runs the chunks as the next epoch. `change` is told how many milliseconds they took. */
  async run(chunks: Chunk[], accepted: number, change: (tookMs: number) => Partial<Head>): Promise<void> {
    const { clock } = this.runtime.ports;
    const { next, shards } = this.head;
    const { draws } = this.place;
    const lane = await this.#step.open(this.isolation);
    const production = new Production(this.runtime.topology);
    const startMs = clock.nowMs();
    production.add(draws ? 0 : next, await this.isolation.watch(() => lane.read(chunks, draws ? undefined : next)));
    const epochs = draws ? { after: this.#published, shardsBefore: shards } : { after: next - 1, next: next + 1 };
    await this.#step.finish(production, { ...change(clock.nowMs() - startMs), ...epochs }, accepted);
  }
}
