import { messageOf, RunError } from '../../pipeline/errors.js';
import type { KeyId } from '../../pipeline/keys.js';
import type { Operator } from '../../pipeline/operators/operator.js';
import type { Table } from '../../pipeline/operators/table.js';
import {
  type FieldMoves,
  type Migration,
  migrationOf,
  type StateSchema,
  schemaOf,
} from '../../pipeline/state-schema.js';
import type { Step } from '../../pipeline/step.js';
import { NotAValue, notAValueProblem } from '../../pipeline/values/check.js';
import { decodeValue, encodeState } from '../../pipeline/values/codec.js';
import type { SavedClocks } from './clocks.js';
import { packSections, readSections, type SectionReader } from './sections.js';

const FORMAT = { name: 'saved state', letter: 'S', version: 2 };
/** A section ends at about this many characters, far below V8's limit on a string. */
const SECTION_CHARS = 1 << 22;

/** A section is lines of these. Without a cell, the key was deleted. */
type Entry = [part: number, id: KeyId, cell?: unknown];

type SavedStep = {
  name: string;
  cells: number;
  droppedParts: number[];
  sections: number;
  // Version 1 has a signature in words, and later ones a schema.
} & ({ schema: StateSchema } | { signature: string });

/** What a lane keeps besides its steps' tables. */
export interface LaneFacts {
  lane: number;
  clocks: SavedClocks;
  /** The next number of each sink and `forEach`, and under '' that of the dead letters. */
  numbers: Map<string, number>;
}

type Header = LaneFacts & { steps: SavedStep[] };

export interface StepTable {
  step: Step;
  table: Table<unknown>;
  migrate: Operator['migrate'];
}

function* entriesOf(table: Table<unknown>, all: boolean): Iterable<Entry> {
  if (all || !table.changes) {
    for (const [part, cells] of table.parts) for (const [id, cell] of cells) yield [part, id, cell];
    return;
  }
  for (const [part, ids] of table.changes) {
    const cells = table.parts.get(part);
    for (const id of ids ?? []) yield cells?.has(id) ? [part, id, cells.get(id)] : [part, id];
  }
}

function saveStep({ step, table }: StepTable, all: boolean, sections: Uint8Array[]): SavedStep {
  const droppedParts = [...((!all && table.changes) || [])].flatMap(([part, ids]) => (ids ? [] : [part]));
  const before = sections.length;
  let cells = 0;
  let text = '';
  try {
    for (const entry of entriesOf(table, all)) {
      if (entry.length === 3) cells++;
      text += `${text && '\n'}${encodeState(entry)}`;
      if (text.length < SECTION_CHARS) continue;
      sections.push(Buffer.from(text));
      text = '';
    }
  } catch (error) {
    if (!(error instanceof NotAValue)) throw error;
    throw new RunError(`step "${step.name}" ${notAValueProblem('keeps in its state', error.message)}`, step.name);
  }
  if (text) sections.push(Buffer.from(text));
  table.changes = new Map();
  return { name: step.name, schema: schemaOf(step), cells, droppedParts, sections: sections.length - before };
}

/** All cells, or those changed since the last save. Null when there are none and `facts` are not worth saving alone. */
export function saveState(
  tables: readonly StepTable[],
  all: boolean,
  facts: LaneFacts,
  hasNewFacts: boolean,
): Uint8Array | null {
  const sections: Uint8Array[] = [];
  const steps = tables
    .map((it) => saveStep(it, all, sections))
    .filter((it) => it.sections + it.droppedParts.length > 0);
  return steps.length > 0 || hasNewFacts ? packSections(FORMAT, { ...facts, steps }, sections, true) : null;
}

const migrationFor = (saved: SavedStep, step: Step) =>
  migrationOf('schema' in saved ? saved.schema : saved.signature, step);

function migrated(cell: unknown, moves: FieldMoves, { step, migrate }: StepTable): unknown {
  try {
    return migrate?.(cell as never, moves);
  } catch (thrown) {
    throw new RunError(`step "${step.name}" could not start a new field: ${messageOf(thrown)}.`, step.name);
  }
}

function restoreStep(saved: SavedStep, sections: SectionReader, target: StepTable, owns: (id: KeyId) => boolean) {
  const { step, table } = target;
  const migration = migrationFor(saved, step);
  const moves = migration?.moves;
  for (const part of saved.droppedParts) table.parts.delete(part);
  for (let section = 0; section < saved.sections; section++) {
    for (const line of sections.text().split('\n')) {
      const entry = decodeValue(line) as Entry;
      const [part, id, cell] = entry;
      if (!owns(id)) continue;
      if (entry.length === 3) table.part(part).set(id, moves ? migrated(cell, moves, target) : cell);
      else table.parts.get(part)?.delete(id);
    }
  }
  return migration;
}

/** Applies the cells of these steps whose keys are owned, and passes over the rest. */
export function restoreState(
  bytes: Uint8Array,
  tables: readonly StepTable[],
  owns: (step: Step, id: KeyId) => boolean,
): LaneFacts & { migrations: Migration[] } {
  for (const { table } of tables) table.changes ??= new Map();
  return readSections(FORMAT, bytes, true, (header: Header, sections) => {
    const migrations = header.steps.flatMap((saved) => {
      const target = tables.find(({ step }) => step.name === saved.name);
      if (target) return restoreStep(saved, sections, target, (id) => owns(target.step, id)) ?? [];
      for (let section = 0; section < saved.sections; section++) sections.bytes();
      return [];
    });
    return { ...header, migrations };
  });
}

/** The names of the steps that have cells in a snapshot or a delta. */
export function stepsWithState(bytes: Uint8Array): string[] {
  return readSections(FORMAT, bytes, true, ({ steps }: Header) =>
    steps.filter((it) => it.cells > 0).map((it) => it.name),
  );
}

/** Throws, as restoring would, if one of these steps cannot use the state saved under its name. Returns the notes. */
export function checkSchemas(bytes: Uint8Array, steps: readonly Step[]): string[] {
  return readSections(FORMAT, bytes, true, (header: Header) => header.steps).flatMap((saved) => {
    const step = steps.find(({ name }) => name === saved.name);
    return (step && migrationFor(saved, step)?.notes) ?? [];
  });
}
