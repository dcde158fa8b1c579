import type { KeyId } from '../base/keys.js';
import { packSections, readSections } from '../base/sections.js';
import { decodeValue } from '../base/values/codec.js';
import type { StateSchema } from './schema.js';

// A save is a snapshot or a delta: a header, and then each step's sections. This file takes saves apart and puts them
// together, which needs none of the user's code.
//
// A section is lines of `GROUP ENTRY`: the key's group in decimal, a space, and the encoded `[part, key, ...content]`.
// The group lets a lane pass over the keys of other lanes without decoding them. An entry for every lane has none.
// In version 1 no line has a group, and the last has no line feed.

const FORMAT = { name: 'saved state', letter: 'S', version: 2 };
const [LF, SPACE, ZERO] = Buffer.from('\n 0');

/** A section ends at about this many bytes, far below V8's limit on a string. */
export const SECTION_BYTES = 1 << 22;

/** `cells` is 0 if every entry only deletes. Version 1 has the second form. */
export type StepHeader = { name: string; cells: number } & (
  | { schema: StateSchema; routedBy: readonly string[] }
  | { signature: string; droppedParts: number[] }
);

export interface SavedStep {
  header: StepHeader;
  sections: Buffer[];
}

/** `facts` are whatever else the lane keeps. */
export function packSave(facts: object, steps: readonly SavedStep[]): Uint8Array {
  const headers = steps.map(({ header, sections }) => ({ ...header, sections: sections.length }));
  const allSections = steps.flatMap(({ sections }) => sections);
  return packSections(FORMAT, { ...facts, steps: headers }, allSections, true);
}

/** Anything but a `RunError` that `read` throws is reported as damage. */
export function readSave<Facts, Result>(bytes: Uint8Array, read: (facts: Facts, steps: SavedStep[]) => Result): Result {
  type Header = { steps: (StepHeader & { sections: number })[] };
  return readSections(FORMAT, bytes, true, ({ steps, ...facts }: Header, reader) => {
    const saved = steps.map(({ sections: length, ...header }) => ({
      header,
      sections: Array.from({ length }, () => reader.bytes()),
    }));
    return read(facts as Facts, saved);
  });
}

export const headersOf = (bytes: Uint8Array): StepHeader[] =>
  readSave(bytes, (_, steps) => steps.map(({ header }) => header));

/** The line is from `start` up to its line feed at `end`, and its encoded entry begins at `entryAt`. */
type Visit = (group: number | undefined, start: number, entryAt: number, end: number) => void;

/** Not for version 1. */
export function forEachLine(section: Buffer, visit: Visit): void {
  for (let start = 0, end = 0; start < section.length; start = end + 1) {
    let at = start;
    let group = 0;
    for (; section[at] > SPACE; at++) group = 10 * group + section[at] - ZERO;
    end = section.indexOf(LF, at);
    if (end < 0) throw new Error('a line is cut short');
    visit(at > start ? group : undefined, start, at + 1, end);
  }
}

export type KeyTest = (key: KeyId) => boolean;

/** The save with no entry of the keys that pass a step's test. Version 1 has no `schema` to give. */
export function withoutKeys(
  bytes: Uint8Array,
  testOf: (step: string, schema: StateSchema | undefined) => KeyTest | undefined,
): Uint8Array {
  const filter = (step: SavedStep): SavedStep => {
    const schema = 'schema' in step.header ? step.header.schema : undefined;
    const isUnwanted = testOf(step.header.name, schema);
    if (!isUnwanted) return step;
    let cells = 0;
    const isKept = (line: string) => {
      if (line === '') return false;
      const entry = decodeValue(schema ? line.slice(line.indexOf(' ') + 1) : line) as [unknown, KeyId | undefined];
      if (entry[1] === undefined) return true;
      if (isUnwanted(entry[1])) return false;
      if (entry.length > 2) cells++;
      return true;
    };
    const sections = step.sections
      .map((section) => section.toString().split('\n').filter(isKept))
      .filter((lines) => lines.length > 0)
      .map((lines) => Buffer.from(lines.join('\n') + (schema ? '\n' : '')));
    return { header: { ...step.header, cells }, sections };
  };
  return readSave(bytes, (facts: object, steps) => packSave(facts, steps.map(filter)));
}
