import { messageOf, RunError } from '../base/errors.js';
import { keyGroupOf } from '../base/key-groups.js';
import { type KeyId, keyObjectOf } from '../base/keys.js';
import { packSections, readSections } from '../base/sections.js';
import { NotAValue, notAValueProblem } from '../base/values/check.js';
import { decodeValue } from '../base/values/codec.js';
import { EntryWriter } from './entry-writer.js';
import type { Entry, Part } from './part.js';
import { type Migration, migrationOf, type StateSchema } from './schema.js';
import type { KeyedStore } from './store.js';
import { droppedPartFromVersion1, fromVersion1 } from './version-1.js';

// A section is lines of `GROUP ENTRY`: the key's group in decimal, a space, and the encoded `[part, key, ...content]`.
// The group lets a lane pass over the keys of other lanes without decoding them. An entry for every lane has none.

const FORMAT = { name: 'saved state', letter: 'S', version: 2 };
/** A section ends at about this many bytes, far below V8's limit on a string. */
const SECTION_BYTES = 1 << 22;
const [LF, SPACE, ZERO] = Buffer.from('\n 0');

type NamedEntry = [part: string, ...Entry];

export interface StatefulStep {
  /** The steps that read one table all have its name, and each restores what any of them has saved. */
  name: string;
  schema: StateSchema;
  /** The key fields whose hash picks a key's lane. */
  routedBy: readonly string[];
  /** Every lane holds every key. */
  isCopied?: boolean;
  store: KeyedStore;
}

/** `cells` counts the entries that delete nothing. Version 1 has the second form. */
type SavedStep = { name: string; cells: number; sections: number } & (
  | Pick<StatefulStep, 'schema' | 'routedBy'>
  | { signature: string; droppedParts: number[] }
);

type Header<Facts> = Facts & { steps: SavedStep[] };

const groupOf = ({ schema, routedBy }: StatefulStep, key: KeyId) =>
  keyGroupOf(keyObjectOf(key, schema.keys[0]), routedBy);

function saveStep(step: StatefulStep, all: boolean, sections: Uint8Array[]): SavedStep {
  const { name, schema, routedBy, store } = step;
  const before = sections.length;
  let cells = 0;
  const writer = new EntryWriter();
  try {
    for (const [partName, part] of store.parts) {
      for (const entry of part.entries(all)) {
        const [key] = entry;
        if (key !== undefined && entry.length > 1) cells++;
        writer.add(key === undefined ? undefined : groupOf(step, key), partName, entry, part.hasOwnArrays ?? false);
        if (writer.length >= SECTION_BYTES) sections.push(writer.take());
      }
      part.markSaved();
    }
  } catch (error) {
    if (!(error instanceof NotAValue)) throw error;
    throw new RunError(`step "${name}" ${notAValueProblem('keeps in its state', error.message)}`, name);
  }
  if (writer.length > 0) sections.push(writer.take());
  return { name, schema, routedBy, cells, sections: sections.length - before };
}

/**
 * A snapshot, or a delta of what has changed since the last save. `facts` are whatever else the lane keeps. It is null
 * when it would hold no entry and the facts are not new.
 */
export function saveState(steps: readonly StatefulStep[], all: boolean, facts: object, areNew: boolean) {
  const sections: Uint8Array[] = [];
  const saved = steps.map((step) => saveStep(step, all, sections)).filter((step) => step.sections > 0);
  return saved.length > 0 || areNew ? packSections(FORMAT, { ...facts, steps: saved }, sections, true) : null;
}

/** A section's entries whose keys are in groups that this lane owns. */
function* ownEntries(saved: SavedStep, section: Buffer, step: StatefulStep, owns: (group: number) => boolean) {
  const isOwn = ([, key]: NamedEntry) => key === undefined || owns(groupOf(step, key));
  if ('signature' in saved) {
    const lines = section.toString().split('\n');
    for (const line of lines) yield* fromVersion1(step.schema, decodeValue(line) as unknown[]).filter(isOwn);
    return;
  }
  // Another plan may route by other fields, and the stored groups then say nothing.
  const groupsHold = JSON.stringify(saved.routedBy) === JSON.stringify(step.routedBy);
  for (let start = 0, end = 0; start < section.length; start = end + 1) {
    let [at, group] = [start, 0];
    for (; section[at] > SPACE; at++) group = 10 * group + section[at] - ZERO;
    end = section.indexOf(LF, at);
    if (end < 0) throw new Error('a line is cut short');
    if (groupsHold && at > start && !owns(group)) continue;
    const entry = decodeValue(section.toString('utf8', at + 1, end)) as NamedEntry;
    if (groupsHold || isOwn(entry)) yield entry;
  }
}

function restoreStep(saved: SavedStep, sections: Buffer[], step: StatefulStep, owns: (group: number) => boolean) {
  const migration = migrationFor(saved, step);
  const moves = migration?.moves;
  const apply = ([part, ...entry]: NamedEntry) => {
    try {
      (step.store.parts.get(part) as Part).restore(entry, moves);
    } catch (thrown) {
      // A new field's `init` is the only code of the user's that runs here.
      throw new RunError(`step "${step.name}" cannot restore its state: ${messageOf(thrown)}.`, step.name);
    }
  };
  if ('droppedParts' in saved) for (const end of saved.droppedParts) apply(droppedPartFromVersion1(end));
  for (const section of sections) for (const entry of ownEntries(saved, section, step, owns)) apply(entry);
  for (const part of step.store.parts.values()) part.markSaved();
  return migration;
}

const migrationFor = (saved: SavedStep, { name, schema }: Pick<StatefulStep, 'name' | 'schema'>) =>
  migrationOf(name, 'schema' in saved ? saved.schema : saved.signature, schema);

/** Applies what a snapshot or a delta has for these steps and key groups, whichever lane of whichever plan saved it. */
export function restoreState<Facts>(
  bytes: Uint8Array,
  steps: readonly StatefulStep[],
  owns: (group: number) => boolean,
): Facts & { migrations: Migration[] } {
  return readSections(FORMAT, bytes, true, (header: Header<Facts>, sections) => {
    const migrations = header.steps.flatMap((saved) => {
      const own = Array.from({ length: saved.sections }, () => sections.bytes());
      return steps
        .filter(({ name }) => name === saved.name)
        .flatMap((step) => restoreStep(saved, own, step, step.isCopied ? () => true : owns) ?? []);
    });
    return { ...header, migrations };
  });
}

const stepsIn = (bytes: Uint8Array) => readSections(FORMAT, bytes, true, (header: Header<object>) => header.steps);

/** The names of the steps that have state in a snapshot or a delta. */
export const stepsWithState = (bytes: Uint8Array): string[] =>
  stepsIn(bytes).flatMap(({ name, cells }) => (cells > 0 ? name : []));

/** Throws, as restoring would, if one of these steps cannot use the state saved under its name. Returns the notes. */
export function checkSchemas(bytes: Uint8Array, steps: readonly Pick<StatefulStep, 'name' | 'schema'>[]): string[] {
  return stepsIn(bytes).flatMap((saved) => {
    const step = steps.find(({ name }) => name === saved.name);
    return (step && migrationFor(saved, step)?.notes) ?? [];
  });
}
