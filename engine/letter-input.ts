import { bufferOf } from '../base/bytes.js';
import { NotAValue } from '../base/values/check.js';
import { encodeValue } from '../base/values/codec.js';

/** How a record reached the step that failed, which is all that it takes to give it to that step again. */
export interface Entrance {
  slot: number;
  time: number;
  /** The step had already given results or changed its state, or may have. */
  tookEffect: boolean;
}

/**
 * Why a letter's record cannot enter its step again. `released`: the step had held it until its time. `result`: it is
 * something that the step made. `same`: an earlier letter stands for the same call.
 */
export type NoEntrance = 'released' | 'result' | 'same';

/** What is stored beside a dead letter. `value` is from `encodeValue`, because the letter's JSON loses dates and maps. */
export type LetterInput = (Entrance & { value: string }) | NoEntrance;

// Up to its publication, a letter's input follows it on its line. So it is merged and numbered with it, at no further
// cost. JSON never holds a raw tab.
const SEPARATOR = '\t';

export function withInput(json: string, record: unknown, entrance: Entrance | NoEntrance | undefined): string {
  if (!entrance) return json;
  try {
    const input = typeof entrance === 'string' ? entrance : { ...entrance, value: encodeValue(record) };
    return json + SEPARATOR + JSON.stringify(input);
  } catch (error) {
    // Such a record cannot be stored. It is replayed from its source, like one that has no input beside it.
    if (error instanceof NotAValue) return json;
    throw error;
  }
}

export const hasInputs = (lines: Uint8Array): boolean => bufferOf(lines).includes(SEPARATOR);

/** The lines as users see them, and each one's input. */
export function splitInputs(lines: Uint8Array): { letters: Uint8Array; inputs: (LetterInput | null)[] } {
  const pairs = bufferOf(lines)
    .toString()
    .split('\n')
    .slice(0, -1)
    .map((line) => line.split(SEPARATOR));
  return {
    letters: Buffer.from(pairs.map(([letter]) => `${letter}\n`).join('')),
    inputs: pairs.map(([, input = 'null']) => JSON.parse(input)),
  };
}
