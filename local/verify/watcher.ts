import type { OriginInfo } from '../../base/origin.js';
import { NotAValue, notAValueProblem } from '../../base/values/check.js';
import { decodeValue, encodeState, encodeValue } from '../../base/values/codec.js';
import { type Given, GivenRecords } from './given-records.js';

/** One call of a user's function. Records and results are encoded, so later changes cannot touch them. */
export interface Call {
  step: string;
  /** The input record that was being processed; null when the clock or the end of input caused the call. */
  origin: OriginInfo;
  records: string[];
  results: [what: string, encoded: string][];
  /** Earlier records that the state held when the call began. */
  kept?: Given[];
}

/** A broken rule. `problem` continues a sentence that begins with the step's name. */
export interface Violation {
  call: Call;
  problem: string;
}

const CHANGED =
  'changed the record it was given, which other steps may share. Make a new one, like { ...record, field }.';
const CHANGED_LATER =
  'changed a record that it was given earlier and kept in its state, which other steps may share. Keep structuredClone(record).';

/** After a state is checked, one call of its step goes unchecked for each this many characters of its encoding. */
const STATE_CHARS_PER_CALL = 4096;

/** Notes what a run's functions are given and give, and the first rule that one of them breaks. */
export class Watcher {
  calls: Call[] = [];
  violation: Violation | undefined;
  origin: OriginInfo = null;
  readonly #callsUntilState = new Map<string, number>();
  readonly #given = new GivenRecords();

  /** `copiesState` makes every call end as if the process had then been restarted. */
  constructor(private readonly copiesState: boolean) {}

  begin(step: string, records: readonly unknown[]): Call {
    const call: Call = { step, origin: this.origin, records: [], results: [] };
    call.records = records.map((record) => this.#encode(call, 'was given', record));
    this.calls.push(call);
    return call;
  }

  /** `what` is a verb like "returned". */
  note(call: Call, what: string, value: unknown): void {
    call.results.push([what, this.#encode(call, what, value)]);
  }

  /** Returns the state to go on with. Large states are sampled, or checking would take time quadratic in the input. */
  noteState(call: Call, state: unknown): unknown {
    const wait = this.#callsUntilState.get(call.step) ?? 0;
    if (wait > 0) {
      this.#callsUntilState.set(call.step, wait - 1);
      return state;
    }
    const stored = this.#encode(call, 'stored', state, encodeState);
    // Runs are compared without regard to which parts of the state are one object, which no output shows.
    const encoded = this.#encode(call, 'stored', state);
    call.results.push(['stored', encoded]);
    this.#callsUntilState.set(call.step, Math.floor(encoded.length / STATE_CHARS_PER_CALL));
    return this.copiesState ? decodeValue(stored) : state;
  }

  /** Call this before a stateful function can change `state`. It samples the same calls as `noteState`. */
  openState(call: Call, records: readonly unknown[], state: unknown): void {
    for (const [at, record] of records.entries()) this.#given.add({ record, encoded: call.records[at] });
    if (!this.#callsUntilState.get(call.step)) call.kept ??= this.#given.keptIn(state);
  }

  /** Checks that the call left its records as they were, and those that its state had kept. */
  end(call: Call, records: readonly unknown[]): void {
    const isChanged = ({ record, encoded }: Given) =>
      this.#encode(call, 'changed a record to hold', record) !== encoded;
    if (records.some((record, at) => isChanged({ record, encoded: call.records[at] }))) {
      this.violation ??= { call, problem: CHANGED };
    }
    if (call.kept?.some(isChanged)) this.violation ??= { call, problem: CHANGED_LATER };
  }

  #encode(call: Call, did: string, value: unknown, encode = encodeValue): string {
    try {
      return encode(value);
    } catch (error) {
      if (!(error instanceof NotAValue)) throw error;
      this.violation ??= { call, problem: notAValueProblem(did, error.message) };
      return encodeValue(error.message);
    }
  }
}
