import type { OriginInfo } from '../../base/origin.js';
import type { Counts } from '../../pipeline/counts.js';
import type { Edge, Graph } from '../../pipeline/graph.js';
import type { Chunk } from '../../pipeline/input.js';
import { mapSteps } from '../../pipeline/map-steps.js';
import type { SequentialOptions } from '../../pipeline/sequential.js';
import { entriesOf } from '../../pipeline/source.js';
import { differenceError } from './findings.js';
import { type Move, WatchedRun } from './watched-run.js';
import type { Call } from './watcher.js';

/** Further runs over the same input. They take each record in turn, and must make the same calls as the first. */
export interface Repeat {
  graphs: Graph[];
  /** What a difference says about a step, continuing a sentence that begins with its name. */
  problem: string;
  /** When given, records are copied on these edges, and state after each call. */
  isCopied?(edge: Edge): boolean;
}

const withoutEffects = (graph: Graph) =>
  mapSteps(graph, (step) => (step.kind === 'forEach' ? { ...step, fn: () => {} } : step));

/**
 * Waits just over a millisecond, so that `Date.now()` differs in a repeat. It blocks, because a test may have faked
 * every timer.
 */
const letTheWallClockMove = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1.1);

const movesOf = (chunk: Chunk): Move[] =>
  chunk.kind === 'signal'
    ? [chunk]
    : entriesOf(chunk).map((entry) => ({ kind: 'entries', source: chunk.source, entries: [entry] }));

/** A sequential run with every check on. Only this run's outputs and `forEach` calls happen; its repeats are silent. */
export class CheckedRun {
  readonly #first: WatchedRun;
  readonly #repeats: { runs: WatchedRun[]; problem: string }[];

  constructor(graph: Graph, repeats: Repeat[], options: Omit<SequentialOptions, 'inspect'>) {
    const silent = { ...options, output() {}, deadLetter() {} };
    this.#first = new WatchedRun(graph, options);
    this.#repeats = repeats.map(({ graphs, problem, isCopied }) => ({
      runs: graphs.map((other) => new WatchedRun(withoutEffects(other), silent, isCopied)),
      problem,
    }));
  }

  get counts(): Counts {
    return this.#first.counts;
  }

  /** The input record being processed. */
  get origin(): OriginInfo {
    return this.#first.origin;
  }

  /** Throws a `RunError` that names the step and the record. Holds the calls of these chunks until it returns. */
  async feed(chunks: readonly Chunk[]): Promise<void> {
    const made: [Move, Call[]][] = [];
    for (const move of chunks.flatMap(movesOf)) {
      if (move.kind === 'signal' && move.signal.kind === 'end') this.#first.checkStates();
      const { calls, failure } = await this.#first.take(move);
      if (failure) throw failure;
      made.push([move, calls]);
    }
    if (this.#repeats.length > 0) letTheWallClockMove();
    for (const { runs, problem } of this.#repeats) {
      for (const [move, expected] of made) {
        for (const run of runs) {
          const { calls, failure } = await run.take(move);
          const error = differenceError(expected, calls, problem) ?? failure;
          if (error) throw error;
        }
      }
    }
  }
}
