/** What moves a source's clock. Signals are part of the sequenced input, so every lane computes the same clock. */
export type Signal =
  /** A shard has shown this event time. A file's shard is ''. */
  | { kind: 'time'; shard: string; time: number }
  /** The source has no more input. */
  | { kind: 'end' };

/** A value, so that it can be stored. */
export interface ClockState {
  now: number;
  highest: Map<string, number>;
}

/** One source's clock: the lowest of its shards' highest event times, less the lateness. It never falls. */
export class SourceClock {
  constructor(
    private readonly latenessMs: number,
    readonly state: ClockState = { now: -Infinity, highest: new Map() },
  ) {}

  get now(): number {
    return this.state.now;
  }

  /** Returns whether the clock moved. */
  apply(signal: Signal): boolean {
    const { state } = this;
    let now = Infinity;
    if (signal.kind === 'time') {
      if (signal.time <= (state.highest.get(signal.shard) ?? -Infinity)) return false;
      state.highest.set(signal.shard, signal.time);
      for (const time of state.highest.values()) now = Math.min(now, time - this.latenessMs);
    }
    if (now <= state.now) return false;
    state.now = now;
    return true;
  }
}
