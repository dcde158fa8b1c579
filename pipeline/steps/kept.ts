import { parseJson } from '../../formats/json/parse.js';

/** The JSON of a whole record. It stays in the epoch's input until it is read or the epoch ends. */
export interface KeptJson {
  read(): string;
  /** Says that it will not be read, which saves copying it out of the input. */
  release(): void;
}

/** A record that a step keeps. Where there is `json`, `value` has only some of its fields; see `Traits.readsAtOnce`. */
export interface Kept {
  readonly value: unknown;
  readonly json?: KeptJson | undefined;
}

/** What must be saved, emitted or put in a dead letter. Later code may read other fields of what was saved. */
export const wholeOf = ({ value, json }: Kept): unknown => (json === undefined ? value : parseJson(json.read()));
