import { type ClockState, SourceClock } from '../../pipeline/clock.js';
import type { Graph } from '../../pipeline/graph.js';
import { clockGrainOf, type Step } from '../../pipeline/step.js';
import type { Marks } from './marks.js';

/** Where in an epoch a step's clock rises, and to what. */
export interface Moves {
  indexes: number[];
  clocks: number[];
}

const NO_MOVES: Moves = { indexes: [], clocks: [] };

/** A lane's copy of the clocks that its steps follow. Every lane gets the same marks, so all copies agree. */
export class Clocks {
  /** Whether a mark has come since the last save. */
  changed = false;
  readonly #clocks = new Map<number, SourceClock>();
  readonly #followers: { step: Step; sources: number[] }[];

  constructor(
    private readonly graph: Graph,
    steps: readonly Step[],
  ) {
    this.#followers = steps
      .filter((step) => clockGrainOf(step) !== undefined)
      .map((step) => ({ step, sources: graph.sourcesOf(step) }));
    for (const source of this.#followers.flatMap((it) => it.sources)) this.#set(source, undefined);
  }

  /** The lowest of the given sources' clocks, or of all; Infinity when there are none. */
  lowest(sources: Iterable<number> = this.#clocks.keys()): number {
    let lowest = Infinity;
    for (const source of sources) lowest = Math.min(lowest, this.#clocks.get(source)?.now ?? -Infinity);
    return lowest;
  }

  /** A step's clock. One that does not follow any has no use for it. */
  of(step: Step): number {
    const follower = this.#followers.find((it) => it.step === step);
    return follower ? this.lowest(follower.sources) : -Infinity;
  }

  get isEmpty(): boolean {
    return this.#clocks.size === 0;
  }

  /** Applies an epoch's marks, and returns how to find each step's moves. */
  apply(marks: Marks | undefined): (step: Step) => Moves {
    if (!marks || this.isEmpty) return () => NO_MOVES;
    const tracks = this.#followers.map(({ step, sources }) => {
      return { step, sources, now: this.lowest(sources), indexes: [] as number[], clocks: [] as number[] };
    });
    for (let at = 0; at < marks.kinds.length; at++) {
      const { source, signal } = marks.signals[marks.kinds[at]];
      const clock = this.#clocks.get(source);
      if (!clock) continue;
      this.changed = true;
      if (!clock.apply(signal.kind === 'time' ? { kind: 'time', shard: signal.shard, time: marks.times[at] } : signal))
        continue;
      for (const track of tracks) {
        const now = this.lowest(track.sources);
        if (now <= track.now) continue;
        track.now = now;
        track.indexes.push(marks.indexes[at]);
        track.clocks.push(now);
      }
    }
    return (step) => tracks.find((track) => track.step === step) ?? NO_MOVES;
  }

  /** By source name. */
  save(): Map<string, ClockState> {
    this.changed = false;
    return new Map([...this.#clocks].map(([source, clock]) => [this.graph.sources[source].name, clock.state]));
  }

  restore(saved: Map<string, ClockState>): void {
    for (const source of this.#clocks.keys()) {
      const state = saved.get(this.graph.sources[source].name);
      if (state) this.#set(source, state);
    }
  }

  #set(source: number, state: ClockState | undefined): void {
    this.#clocks.set(source, new SourceClock(this.graph.sources[source].latenessMs, state));
  }
}
