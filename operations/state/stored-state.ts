import { UsageError } from '../../base/errors.js';
import type { GroupRange } from '../../engine/savepoint/manifest.js';
import type { Savepoint } from '../../engine/savepoint/reader.js';
import { headersOf, type StepHeader } from '../../state/save-lines.js';

/** A pipeline's state wherever it is kept, for reading a few key groups at a time. */
export interface StoredState {
  /** The names that state is stored under. */
  names: readonly string[];
  /** Undefined if nothing is stored under the name. */
  of(name: string): StoredStep | undefined;
}

export interface StoredStep {
  /** The key fields whose hash gives the groups. */
  routedBy: readonly string[];
  /** In order, saves that hold all of the step's keys in these groups. They may hold other keys and steps too. */
  saves(groups: GroupRange): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export function checkOwner(what: string, owner: string, pipeline: string): void {
  if (owner !== pipeline)
    throw new UsageError(`${what} belongs to the pipeline "${owner}", and this is "${pipeline}".`);
}

/** Version 1 has no groups, so all its keys are read as one. */
const routedByOf = (header: StepHeader) => ('routedBy' in header ? header.routedBy : []);

function stateOf(headers: readonly StepHeader[], savesOf: (header: StepHeader) => StoredStep['saves']): StoredState {
  return {
    names: [...new Set(headers.filter(({ cells }) => cells > 0).map(({ name }) => name))],
    of(name) {
      const header = headers.find((it) => it.name === name);
      return header && { routedBy: routedByOf(header), saves: savesOf(header) };
    },
  };
}

export function savepointState(savepoint: Savepoint, pipeline: string): StoredState {
  checkOwner(`The savepoint ${savepoint.storage.location}`, savepoint.manifest.pipeline, pipeline);
  return stateOf(
    savepoint.manifest.steps,
    (header) =>
      async function* (groups) {
        for (const piece of savepoint.piecesOf(header.name, routedByOf(header), groups)) yield savepoint.read(piece);
      },
  );
}

/** The saves of a checkpoint, oldest first. */
export function chainState(saves: readonly Uint8Array[]): StoredState {
  const headers = saves.map(headersOf);
  return stateOf(
    headers.flat(),
    ({ name }) =>
      () =>
        saves.filter((_, at) => headers[at].some((it) => it.name === name)),
  );
}
