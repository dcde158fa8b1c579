/** Wakes those who wait for something to happen. A ring while one of them was busy is not missed. */
export class Notifier {
  /** Read it before looking for work, and give it to `wait` when there was none. */
  rings = 0;
  readonly #sleepers = new Set<() => void>();

  ring(): void {
    this.rings++;
    for (const wake of this.#sleepers) wake();
  }

  wait(since: number, maxMs: number): Promise<void> {
    if (this.rings !== since) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, maxMs);
      this.#sleepers.add(wake);
    });
  }
}
