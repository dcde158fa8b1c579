import { KEY_GROUPS } from '../../base/key-groups.js';
import { loadState, type StatefulStep } from '../../state/saved-state.js';
import { migrateVersions } from '../../state/versions.js';
import type { GroupRange } from './manifest.js';
import type { Savepoint } from './reader.js';

export const ALL_GROUPS: GroupRange = [0, KEY_GROUPS - 1];

/** Fills the steps' empty stores with their keys in these groups, one piece at a time, and migrates them. */
export async function loadSavepoint(savepoint: Savepoint, steps: readonly StatefulStep[], groups: GroupRange) {
  const wanted = { group: (group: number) => group >= groups[0] && group <= groups[1] };
  for (const step of steps) {
    for (const piece of savepoint.piecesOf(step.name, step.routedBy, step.isCopied ? ALL_GROUPS : groups)) {
      loadState(await savepoint.read(piece), [step], wanted);
    }
  }
  migrateVersions(steps);
}
