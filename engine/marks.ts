import type { Origin } from '../base/origin.js';
import type { Signal } from '../pipeline/clock.js';
import { commonGrain } from '../pipeline/clock.js';
import { extendSpan, type Span, spanOf } from '../pipeline/disorder.js';
import type { Graph } from '../pipeline/graph.js';

/** An epoch's signals to the clocks, in columns, because there can be one for every record. */
export interface Marks {
  /** A `time` signal appears once here for a run of its shard's marks. Each mark's own time is in `times`. */
  signals: { source: number; signal: Signal }[];
  /** For each mark: its place in `signals`, its index in the epoch, and its time. */
  kinds: ArrayLike<number>;
  indexes: ArrayLike<number>;
  times: ArrayLike<number>;
  /** One for each shard that had records. They only explain late records to the user, and no result depends on them. */
  spans: { source: number; span: Span }[];
}

/** For each source, the coarsest clock grain that serves all the steps after it; see `Traits.clockGrain`. */
export function grainsOf(graph: Graph): (number | undefined)[] {
  return graph.sources.map((source) => {
    if (source.table) return undefined;
    const grains = [...graph.downstream(source)].flatMap((step) => step.traits.clockGrain ?? []);
    return grains.length > 0 ? grains.reduce(commonGrain) : undefined;
  });
}

export type Follower = (time: number, origin: Origin) => void;

interface ShardProgress {
  source: number;
  kind: number;
  span: Span | undefined;
  highest: number;
  marked: number;
  /** The multiple of the grain that the last mark reached. */
  cell: number;
}

/** Numbers an epoch's records and marks, leaving out the marks that no step could notice. */
export class MarkWriter {
  readonly #marks = {
    signals: [] as Marks['signals'],
    kinds: [] as number[],
    indexes: [] as number[],
    times: [] as number[],
    spans: [] as Marks['spans'],
  };
  readonly #shards = new Map<string, ShardProgress>();
  #next: number;

  constructor(
    private readonly graph: Graph,
    private readonly grains: readonly (number | undefined)[],
    firstIndex: number,
  ) {
    this.#next = firstIndex;
  }

  nextIndex(): number {
    return this.#next++;
  }

  /** What to call with the time of each record of a shard, once it has its index. */
  follower(source: number, shard: string): Follower | undefined {
    const grain = this.grains[source];
    if (grain === undefined) return undefined;
    const { latenessMs } = this.graph.sources[source];
    const name = `${source}:${shard}`;
    const progress = this.#shards.get(name) ?? {
      source,
      kind: this.#marks.signals.push({ source, signal: { kind: 'time', shard, time: 0 } }) - 1,
      span: undefined,
      highest: -Infinity,
      marked: -Infinity,
      cell: -Infinity,
    };
    this.#shards.set(name, progress);
    return (time, origin) => {
      if (progress.span) extendSpan(progress.span, time, origin);
      else progress.span = spanOf(shard, time, origin);
      if (time <= progress.highest) return;
      progress.highest = time;
      const cell = grain === 0 ? time : Math.floor((time - latenessMs) / grain);
      if (cell === progress.cell) return;
      progress.cell = cell;
      this.#mark(progress);
    };
  }

  signal(source: number, signal: Signal): void {
    if (this.grains[source] === undefined) return;
    this.#flush();
    this.#add(this.#marks.signals.push({ source, signal }) - 1, signal.kind === 'time' ? signal.time : 0);
  }

  finish(): Marks | undefined {
    this.#flush();
    return this.#marks.kinds.length > 0 ? this.#marks : undefined;
  }

  /**
   * Marks each shard's highest time, even where no step could notice it, so that the clock is exact before a signal and
   * at the end of an epoch. An idle tick advances from the exact clock, and a later plan may add a step with a finer
   * grain.
   */
  #flush(): void {
    for (const progress of this.#shards.values()) {
      if (progress.highest > progress.marked) this.#mark(progress);
      if (progress.span) this.#marks.spans.push({ source: progress.source, span: progress.span });
    }
    this.#shards.clear();
  }

  #mark(progress: ShardProgress): void {
    progress.marked = progress.highest;
    this.#add(progress.kind, progress.highest);
  }

  #add(kind: number, time: number): void {
    this.#marks.kinds.push(kind);
    this.#marks.indexes.push(this.nextIndex());
    this.#marks.times.push(time);
  }
}
