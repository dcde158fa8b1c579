import { type KeyId, keyIdOf, keyObjectOf } from '../base/keys.js';
import { Rejection } from '../base/rejection.js';
import { keyFieldsOf, type Step } from '../pipeline/step.js';
import type { Row } from './position.js';

const COUNTED_IN_FULL = 512;
/**
 * Past the first records, one in this many is sampled. It is a prime, so that keys that repeat in a cycle are sampled
 * evenly.
 */
const STRIDE = 101;
const MAX_CANDIDATES = 64;

export interface HotKey {
  step: string;
  key: Record<string, unknown>;
  /** The key's estimated fraction of the records that the step received in this lane. */
  share: number;
}

/** Estimates a step's most frequent key from a sample, in bounded memory (Misra and Gries). */
export class HotKeyFinder {
  readonly #weights = new Map<KeyId, number>();
  #total = 0;
  #skip = 1;

  constructor(private readonly step: Step) {}

  /** The row stands for `records` of its key. */
  see(row: Row, records: number): void {
    this.#skip -= records;
    if (this.#skip > 0) return;
    const stride = this.#total < COUNTED_IN_FULL ? 1 : STRIDE;
    const weight = stride * (1 + Math.floor(-this.#skip / stride));
    this.#skip += weight;
    this.#count(row, weight);
  }

  hottest(): HotKey | undefined {
    const [top] = [...this.#weights].sort((a, b) => b[1] - a[1]);
    return (
      top && { step: this.step.name, key: keyObjectOf(top[0], keyFieldsOf(this.step)), share: top[1] / this.#total }
    );
  }

  #count({ value, slot }: Row, weight: number): void {
    this.#total += weight;
    try {
      const id = keyIdOf(value, keyFieldsOf(this.step, slot));
      this.#weights.set(id, (this.#weights.get(id) ?? 0) + weight);
    } catch (thrown) {
      if (!(thrown instanceof Rejection)) throw thrown;
    }
    if (this.#weights.size <= MAX_CANDIDATES) return;
    for (const [id, held] of this.#weights) {
      if (held > weight) this.#weights.set(id, held - weight);
      else this.#weights.delete(id);
    }
  }
}
