import { RunError } from '../../base/errors.js';
import { describeOrigin, type OriginInfo } from '../../base/origin.js';
import { copyValue, NotAValue, notAValueProblem } from '../../base/values/check.js';
import { decodeValue, encodeState, encodeValue } from '../../base/values/codec.js';
import type { Counts } from '../../pipeline/counts.js';
import type { Edge, Graph } from '../../pipeline/graph.js';
import type { EntriesChunk, SignalChunk } from '../../pipeline/input.js';
import { mapSteps } from '../../pipeline/map-steps.js';
import { type SequentialOptions, SequentialRun } from '../../pipeline/sequential.js';
import { instrumented } from '../../pipeline/step.js';
import { violationError } from './findings.js';
import { WatchingProbe } from './instrument.js';
import { type Call, Watcher } from './watcher.js';

/** One entry, or one signal. */
export type Move = EntriesChunk | SignalChunk;

/** A sequential run that notes each call of the user's functions. */
export class WatchedRun {
  readonly #watcher: Watcher;
  readonly #run: SequentialRun;
  /** One call that stands for the source's `parse`, `unpack` and `schema` together, on the entry being read. */
  #reading: Call | undefined;

  constructor(
    private readonly graph: Graph,
    private readonly options: Omit<SequentialOptions, 'inspect'>,
    isCopied?: (edge: Edge) => boolean,
  ) {
    this.#watcher = new Watcher(isCopied !== undefined);
    const noteReading = (step: string, what: string, value: unknown) => {
      if (step === this.#reading?.step) this.#watcher.note(this.#reading, what, value);
    };
    this.#run = new SequentialRun(
      mapSteps(graph, (step) => instrumented(step, new WatchingProbe(step.name, this.#watcher))),
      {
        ...options,
        carry: isCopied && ((edge, record) => (isCopied(edge) ? decodeValue(encodeValue(record)) : record)),
        inspect: (step, _port, record) => noteReading(step.name, 'gave', record),
        deadLetter(letter) {
          noteReading(letter.step, 'refused it:', letter.reason);
          options.deadLetter(letter);
        },
      },
    );
  }

  get counts(): Counts {
    return this.#run.counts;
  }

  /** The input record being processed. */
  get origin(): OriginInfo {
    return this.#watcher.origin;
  }

  /** Throws a `RunError` for a broken rule. A failure of the run itself is returned, after the calls that led to it. */
  async take(move: Move): Promise<{ calls: Call[]; failure?: RunError }> {
    const watcher = this.#watcher;
    const entry = move.kind === 'entries' ? move.entries[0] : undefined;
    watcher.origin = describeOrigin(entry?.origin ?? null, this.options.files);
    const raw = entry && ('value' in entry ? entry.value : 'json' in entry ? entry.json : entry.text);
    this.#reading = entry && watcher.begin(this.graph.sources[move.source].name, [raw]);
    let failure: RunError | undefined;
    try {
      // Copied, because `parse` may change its raw value, and other runs read the same one.
      if (!watcher.violation) await this.#run.feed([copyValue(move)]);
    } catch (error) {
      if (!(error instanceof RunError)) throw error;
      failure = error;
    }
    if (watcher.violation) throw violationError(watcher.violation);
    return { calls: watcher.calls.splice(0), failure };
  }

  /** Checks that all state can be stored. Large states were only sampled during the run. */
  checkStates(): void {
    for (const { step, state } of this.#run.states()) {
      try {
        encodeState(state);
      } catch (error) {
        if (!(error instanceof NotAValue)) throw error;
        throw new RunError(`step "${step.name}" ${notAValueProblem('stored', error.message)}`, step.name);
      }
    }
  }
}
