import { messageOf, RunError, UsageError } from '../../base/errors.js';
import { type KeyId, keyObjectOf } from '../../base/keys.js';
import { quoted } from '../../base/words.js';
import type { GroupRange } from '../../engine/savepoint/manifest.js';
import { groupsOfSlices, SLICES } from '../../engine/savepoint/slices.js';
import { toJson } from '../../formats/json/stringify.js';
import type { Graph } from '../../pipeline/graph.js';
import { type GivenKey, groupsOfKey, keyMatcher } from '../../state/key-match.js';
import { migrateVersions } from '../../state/versions.js';
import { type Copy, copyOf, type Holder, holdersOf, type InspectOptions } from './copies.js';
import type { StoredState } from './stored-state.js';

/** What one step holds for one key: its state and its timers' due times, or an aggregate's rows so far. */
export type KeyState = { step: string; key: Record<string, unknown> } & (
  | { state: unknown; timers: number[] }
  | { windows: unknown[] }
);

/** Every key that has the given fields, in each step whose key includes them. The steps come in the pipeline's order. */
export async function* statesOfKey(graph: Graph, stored: StoredState, key: GivenKey, options: InspectOptions) {
  const holders = holdersOf(graph, stored, options);
  if (!holders.some(({ schema }) => keyMatcher(schema, key))) throw noSuchKey(holders, key);
  for (const holder of holders) {
    const [matches, step] = [keyMatcher(holder.schema, key), stored.of(holder.name)];
    if (!matches || !step) continue;
    const ranges =
      groupsOfKey(holder.schema, step.routedBy, key)?.map((group): GroupRange => [group, group]) ??
      Array.from({ length: SLICES }, (_, slice) => groupsOfSlices(slice));
    for (const groups of ranges) yield* describe(await copyOf(holder, step, groups, matches));
  }
}

function describe(copy: Copy): KeyState[] {
  const { name: step, schema, store, operator } = copy;
  migrateVersions([copy]);
  const ids = new Set<KeyId>();
  for (const part of store.parts.values()) for (const [id] of part.entries(true)) if (id !== undefined) ids.add(id);
  return [...ids].flatMap((id): KeyState[] => {
    const key = keyObjectOf(id, schema.keys[0]);
    try {
      const view = operator.describe?.(id);
      if (!view) return [];
      return ['windows' in view ? { step, key, ...view } : { step, key, state: view.state, timers: view.timers ?? [] }];
    } catch (thrown) {
      // A fold's `result` is the only code of the user's that runs here.
      throw new RunError(`step "${step}" cannot give the rows of ${toJson(key)}: ${messageOf(thrown)}.`, step);
    }
  });
}

function noSuchKey(holders: readonly Holder[], key: GivenKey): UsageError {
  if (holders.length === 0) return new UsageError('No step of the pipeline keeps state.');
  const fields = Object.keys(key);
  const asked = fields.length > 0 ? `a key that includes ${quoted(fields)}` : 'one global state';
  const keys = holders.map(({ name, schema }) => `"${name}" by (${schema.keys[0].join(', ')})`);
  return new UsageError(`No step that was searched has ${asked}. State is kept in ${keys.join(', ')}.`);
}
