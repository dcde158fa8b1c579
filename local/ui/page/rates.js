/** Lanes commit in bursts, so a rate is taken over several polls. */
const SPAN_MS = 5000;

/** Turns counters that only rise into records a second. */
export class Rates {
  #samples = [];

  /** `counters` is a Map from any name to its total at `atMs`. */
  add(atMs, counters) {
    this.#samples.push({ atMs, counters });
    while (this.#samples.length > 2 && atMs - this.#samples[0].atMs > SPAN_MS) this.#samples.shift();
  }

  of(name) {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    const gained = last.counters.get(name) - (first.counters.get(name) ?? 0);
    return gained > 0 ? (gained * 1000) / (last.atMs - first.atMs) : 0;
  }
}
