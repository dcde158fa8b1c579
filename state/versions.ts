import { messageOf, RunError } from '../base/errors.js';
import { keyObjectOf } from '../base/keys.js';
import type { StatefulStep } from './saved-state.js';
import { versionOf } from './schema.js';

/** The user's `migrate` failed for one key. The store is then half migrated, and must be thrown away. */
export class MigrationError extends RunError {}

const keyText = (key: Record<string, unknown>) =>
  `{${Object.entries(key).map(([name, it]) => `${JSON.stringify(name)}:${typeof it === 'bigint' ? it : JSON.stringify(it)}`)}}`;

/**
 * Puts each key's state through `migrate`, if it was restored from a lower version. This waits until a whole chain has
 * been restored, because its deltas hold earlier states of a key, and the states of keys that have since been deleted.
 */
export function migrateVersions(steps: readonly StatefulStep[]): void {
  for (const { name, schema, store } of steps) {
    const { restoredVersion: from, versioned } = store;
    const to = versionOf(schema);
    if (from === undefined || from === to || !versioned) continue;
    for (const key of versioned.keys()) {
      try {
        versioned.migrate(key, from);
      } catch (thrown) {
        const whose = schema.keys[0].length > 0 ? `key ${keyText(keyObjectOf(key, schema.keys[0]))}` : 'its state';
        const why = messageOf(thrown).replace(/\.$/, '');
        throw new MigrationError(`step "${name}" cannot migrate ${whose} from version ${from} to ${to}: ${why}.`, name);
      }
    }
    store.restoredVersion = to;
  }
}
