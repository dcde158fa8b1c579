import { ShardlineError, UsageError } from '../../base/errors.js';
import type { SinkLine } from '../../connectors/lines.js';

export interface StoredLine extends SinkLine {
  /** Left out where any wait for the lines before it is already over. */
  storedAtMs?: number;
}

/** What one look at a sink found. */
export interface Page {
  lines: StoredLine[];
  /** With this page, everything stored so far has been seen. */
  caughtUp: boolean;
  /** How many shards are being read side by side. */
  shards: number;
}

/** The number that a lane needs next. Lower ones are of no use. */
export type NextOf = (lane: string | undefined) => number;

/** The outputs numbered `from` up to but not including `to` are not there. */
export interface Gap {
  from: number;
  to: number;
  lane?: string;
}

export class GapError extends ShardlineError {
  override name = 'GapError';

  constructor(readonly gap: Gap) {
    const lane = gap.lane === undefined ? '' : ` of lane "${gap.lane}"`;
    super(
      `outputs ${gap.from} to ${gap.to - 1}${lane} are missing: they have expired, were lost under at_most_once, ` +
        `or the pipeline is stuck writing them. To go on without them, read from ${gap.to}.`,
    );
  }
}

/** Where to start: a number, or one for each lane. Undefined is the oldest output that is still stored. */
export type Start = number | Readonly<Record<string, number>> | undefined;

export interface ReorderOptions {
  from: Start;
  gapTimeoutMs: number;
  /** For each shard. */
  maxBufferBytes: number;
  onGap(gap: Gap): void;
}

interface Series {
  next: number;
  /** Nothing has been given yet, and whatever comes first will do. */
  unanchored: boolean;
  early: Map<number, StoredLine>;
}

/** A rough allowance for a held line's bookkeeping. */
const LINE_OVERHEAD_BYTES = 100;

/** Turns lines that come repeated and out of order into each line once, in order. */
export class Reorderer {
  readonly #series = new Map<string | undefined, Series>();
  #heldBytes = 0;

  constructor(private readonly options: ReorderOptions) {}

  readonly nextOf: NextOf = (lane) => this.#seriesOf(lane).next;

  *accept(lines: Iterable<StoredLine>): Generator<StoredLine> {
    for (const line of lines) {
      const series = this.#seriesOf(line.lane);
      if (line.seq < series.next || series.early.has(line.seq)) continue;
      series.early.set(line.seq, line);
      this.#heldBytes += sizeOf(line);
      yield* this.#release(series);
    }
  }

  /**
   * Gives up on missing lines once the buffer is full, or once everything stored has been read and the line after
   * them has waited long enough: a retry would have written them by then.
   */
  *skipGaps({ caughtUp, shards }: Page): Generator<StoredLine> {
    const { gapTimeoutMs, maxBufferBytes, onGap } = this.options;
    const isFull = () => this.#heldBytes > maxBufferBytes * shards;
    for (const [lane, series] of this.#series) {
      if (!caughtUp && !isFull()) continue;
      for (const seq of [...series.early.keys()].sort((a, b) => a - b)) {
        const line = series.early.get(seq);
        if (!line) continue;
        if (!isFull() && !(caughtUp && Date.now() - (line.storedAtMs ?? -Infinity) >= gapTimeoutMs)) break;
        if (!series.unanchored) onGap({ from: series.next, to: seq, ...(lane !== undefined && { lane }) });
        series.next = seq;
        yield* this.#release(series);
      }
    }
  }

  *#release(series: Series): Generator<StoredLine> {
    for (let line = series.early.get(series.next); line; line = series.early.get(series.next)) {
      series.early.delete(series.next++);
      series.unanchored = false;
      this.#heldBytes -= sizeOf(line);
      yield line;
    }
  }

  #seriesOf(lane: string | undefined): Series {
    let series = this.#series.get(lane);
    if (!series) {
      const next = startOf(this.options.from, lane);
      series = { next: next ?? 0, unanchored: next === undefined, early: new Map() };
      this.#series.set(lane, series);
    }
    return series;
  }
}

const sizeOf = (line: StoredLine) => line.json.length + LINE_OVERHEAD_BYTES;

function startOf(from: Start, lane = ''): number | undefined {
  if (typeof from === 'object') return Object.hasOwn(from, lane) ? from[lane] : 0;
  if (from && lane !== '') {
    throw new UsageError(
      `this sink is numbered per lane (ordering: none), so one number cannot say where to start. ` +
        `Give one for each lane, such as "${lane}".`,
    );
  }
  return from;
}
