import { parseJson } from '../../formats/json/parse.js';

/** A record that a step keeps. Where there is `json`, `value` has only some of its fields; see `Traits.readsAtOnce`. */
export interface Kept {
  readonly value: unknown;
  readonly json?: string | undefined;
}

/** What must be saved, emitted or put in a dead letter. Later code may read other fields of what was saved. */
export const wholeOf = ({ value, json }: Kept): unknown => (json === undefined ? value : parseJson(json));
