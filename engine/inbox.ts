import type { Address, Topology } from './topology.js';

/**
 * Puts a lane's incoming messages back in order. It drops duplicates, holds what is early, and releases each epoch once
 * every sender has been heard from. It does no I/O. It holds one item per sender for each unreleased epoch, and
 * back-pressure bounds the number of those.
 */
export class Inbox<T> {
  readonly #held = new Map<number, Map<string, T>>();
  #next: number;

  /** `first` is the lowest epoch that the lane has not run. */
  constructor(
    private readonly topology: Pick<Topology, 'lanesIn' | 'sendersTo'>,
    private readonly address: Address,
    first = 1,
  ) {
    this.#next = this.#firstTurnFrom(first);
  }

  /** The epoch to be released next. Every lower one is done, or is one in which this lane takes no part. */
  get next(): number {
    return this.#next;
  }

  /** Returns false, keeping nothing, for a duplicate or for an epoch that the two lanes do not share. */
  accept(sender: Address, epoch: number, item: T): boolean {
    if (epoch < this.#next || !this.#takesPart(this.address, epoch) || !this.#takesPart(sender, epoch)) return false;
    const items = this.#held.get(epoch) ?? new Map<string, T>();
    if (items.has(keyOf(sender))) return false;
    this.#held.set(epoch, items.set(keyOf(sender), item));
    return true;
  }

  /** The senders that the next epoch still waits for. */
  missing(): Address[] {
    const items = this.#held.get(this.#next);
    return this.#senders().filter((sender) => !items?.has(keyOf(sender)));
  }

  /** Takes the next epoch if it is complete. Its items are in the order of `Topology.sendersTo`. */
  release(): { epoch: number; items: T[] } | undefined {
    const epoch = this.#next;
    const held = this.#held.get(epoch);
    if (!held || this.missing().length > 0) return undefined;
    const items = this.#senders().map((sender) => held.get(keyOf(sender)) as T);
    this.#held.delete(epoch);
    this.#next = this.#firstTurnFrom(epoch + 1);
    return { epoch, items };
  }

  /**
   * Waits again for the epoch that was just released, because another part of it is coming. No item of that part may
   * have been offered to `accept` yet.
   */
  reopen(epoch: number): void {
    this.#next = epoch;
  }

  #senders(): Address[] {
    return this.topology.sendersTo(this.address.stage, this.#next);
  }

  #takesPart({ stage, lane }: Address, epoch: number): boolean {
    return this.topology.lanesIn(stage, epoch).includes(lane);
  }

  #firstTurnFrom(epoch: number): number {
    let turn = epoch;
    while (!this.#takesPart(this.address, turn)) turn++;
    return turn;
  }
}

const keyOf = ({ stage, lane }: Address): string => `${stage}/${lane}`;
