import { pack, unpack } from '../../base/container.js';
import type { Blobs } from '../../connectors/s3/blobs.js';
import { hasInputs, type LetterInput, splitInputs } from '../../engine/letter-input.js';
import { DEAD_LETTERS } from './deliver.js';

/** Beside an object of dead letters, under the same name, is how each of its records reached its step. */
export const LETTER_INPUTS = 'replay/inputs/';

type Inputs = (LetterInput | null)[];

// The names here are those of `objectName`, without either prefix.

export async function putLetters(blobs: Blobs, name: string, lines: Uint8Array): Promise<void> {
  if (!hasInputs(lines)) return blobs.put(DEAD_LETTERS + name, lines);
  const { letters, inputs } = splitInputs(lines);
  // The inputs go first, so that no replay finds a letter without its input.
  await putInputs(blobs, name, inputs);
  await blobs.put(DEAD_LETTERS + name, letters);
}

export const putInputs = (blobs: Blobs, name: string, inputs: Inputs): Promise<void> =>
  blobs.put(LETTER_INPUTS + name, pack('inputs', inputs));

/** Empty for letters that have none. */
export async function readInputs(blobs: Blobs, name: string): Promise<Inputs> {
  const bytes = await blobs.get(LETTER_INPUTS + name);
  return bytes ? unpack<Inputs>('inputs', bytes) : [];
}

export interface LetterObject {
  name: string;
  /** What its letters are numbered in: '' under total ordering, a lane's series, or `sinks/` and a sink's name. */
  series: string;
  first: number;
}

/** Within each series, they are in the order of their numbers. */
export async function listLetters(blobs: Blobs): Promise<LetterObject[]> {
  return (await blobs.list(DEAD_LETTERS)).flatMap((path) => {
    const [name, series = '', first] = /^(?:(.+)\/)?(\d{16})\.jsonl$/.exec(path.slice(DEAD_LETTERS.length)) ?? [];
    return name ? { name, series, first: Number(first) } : [];
  });
}

/** One JSON text for each letter, and none if the object has been removed. */
export async function readLetters(blobs: Blobs, name: string): Promise<string[]> {
  const bytes = await blobs.get(DEAD_LETTERS + name);
  return bytes ? Buffer.from(bytes).toString().split('\n').slice(0, -1) : [];
}
