import type { LogLine } from '../../functions/aws/telemetry.js';
import type { Layout } from '../../functions/protocol/layout.js';

/** An epoch that takes this share of the timeout leaves room for much larger ones. */
const FAST_SHARE = 1 / 100;

/** Tells from the functions' log whether the pipeline can be given large epochs. */
export class Pace {
  /** By stage, for its last commit that ran any. */
  readonly #msPerEpoch = new Map<string | undefined, number>();

  constructor(private readonly timeoutMs: number) {}

  see({ message, Stage, Epochs, durationMs }: LogLine): void {
    if (message === 'committed' && Epochs) this.#msPerEpoch.set(Stage, Number(durationMs) / Number(Epochs));
  }

  isFast({ stages }: Layout): boolean {
    return stages.every(({ name }) => (this.#msPerEpoch.get(name) ?? Infinity) < FAST_SHARE * this.timeoutMs);
  }
}
