/** Wakes those who wait for something to happen. A notification that comes while one of them is busy is not missed. */
export class Notifier {
  /** Read it before looking for work, and give it to `wait` when there was none. */
  count = 0;
  readonly #waiters = new Set<() => void>();

  notify(): void {
    this.count++;
    for (const wake of this.#waiters) wake();
  }

  wait(since: number, maxMs: number): Promise<void> {
    if (this.count !== since) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, maxMs);
      this.#waiters.add(wake);
    });
  }
}
