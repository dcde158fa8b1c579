import { setImmediate as turn } from 'node:timers/promises';

interface Event<Owner> {
  atMs: number;
  owner: Owner | undefined;
  action: (() => void) | undefined;
}

/** Virtual time. One event runs at a time, with all the promises that it settles, so a seed decides everything. */
export class Scheduler<Owner> {
  /** Whose code is running. */
  current: Owner | undefined;
  /** Latest first; among equals, the one scheduled first runs first. */
  readonly #events: Event<Owner>[] = [];

  constructor(public nowMs: number) {}

  /** Returns a function that calls the action off. */
  after(ms: number, action: () => void, owner?: Owner): () => void {
    const event: Event<Owner> = { atMs: this.nowMs + ms, owner, action };
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#events[middle].atMs > event.atMs) low = middle + 1;
      else high = middle;
    }
    this.#events.splice(low, 0, event);
    return () => {
      event.action = undefined;
    };
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve, this.current));
  }

  /** Runs until `isDone` holds, or else for `ms`. Returns whether it holds. */
  async run(ms: number, isDone: () => boolean = () => false): Promise<boolean> {
    const endMs = this.nowMs + ms;
    while (!isDone()) {
      const event = this.#events.at(-1);
      if (!event || event.atMs > endMs) {
        this.nowMs = endMs;
        return false;
      }
      this.#events.pop();
      if (!event.action) continue;
      this.nowMs = event.atMs;
      this.current = event.owner;
      event.action();
      await turn();
      this.current = undefined;
    }
    return true;
  }
}
