import { randomUUID } from 'node:crypto';
import { UsageError } from '../base/errors.js';
import type { KeyId } from '../base/keys.js';
import { Savepoint } from '../engine/savepoint/reader.js';
import type { SavepointStorage } from '../engine/savepoint/storage.js';
import { SavepointWriter } from '../engine/savepoint/writer.js';
import type { Metrics } from '../pipeline/counts.js';
import { type Erasure, erasureMatcher, erasureOf } from '../pipeline/erasure.js';
import type { Graph } from '../pipeline/graph.js';
import { namesState, schemaOf } from '../pipeline/step.js';
import type { GivenKey } from '../state/key-match.js';
import { withoutKeys } from '../state/save-lines.js';
import type { StateSchema } from '../state/schema.js';
import { mentionsOf, withoutHints } from './purge.js';

/** What became of the steps that keep state. */
export interface ErasedSteps {
  /** Those whose key includes the given fields, and how many keys each forgot. */
  steps: { step: string; keys: number }[];
  notSearched: string[];
}

/** Takes a key out of saves that no lane is using. None of the user's code runs. */
export class SaveEraser {
  readonly #erasure: Erasure;
  /** By step. Undefined for one that is not searched. */
  readonly #erased = new Map<string, Set<KeyId> | undefined>();
  readonly #schemas: Map<string, StateSchema>;

  constructor(
    graph: Graph,
    private readonly key: GivenKey,
  ) {
    this.#erasure = erasureOf(key);
    this.#schemas = new Map(graph.steps.filter(namesState).map((step) => [step.name, schemaOf(step)]));
    for (const [name, schema] of this.#schemas) {
      this.#erased.set(name, erasureMatcher(schema, [this.#erasure]) && new Set());
    }
  }

  /** The stored schema decides where there is one, because the step's key may have changed since. */
  filter(save: Uint8Array): Uint8Array {
    return withoutKeys(save, (step, schema = this.#schemas.get(step)) => {
      const matches = schema && erasureMatcher(schema, [this.#erasure]);
      const erased = matches && (this.#erased.get(step) ?? new Set());
      this.#erased.set(step, erased);
      return matches && ((key) => matches(key) !== undefined && !!erased?.add(key));
    });
  }

  filterCounts(counts: Metrics): Metrics {
    return withoutHints(counts, mentionsOf(this.key)) ?? counts;
  }

  get result(): ErasedSteps {
    const all = [...this.#erased];
    return {
      steps: all.flatMap(([step, keys]) => (keys ? { step, keys: keys.size } : [])),
      notSearched: all.flatMap(([step, keys]) => (keys ? [] : step)),
    };
  }
}

/** Writes the savepoint again without the key, a piece at a time. Until its manifest is replaced it is the old one. */
export async function eraseInSavepoint(storage: SavepointStorage, graph: Graph, key: GivenKey): Promise<ErasedSteps> {
  const eraser = new SaveEraser(graph, key);
  const savepoint = await Savepoint.open(storage);
  const { manifest } = savepoint;
  if (manifest.pipeline !== graph.name) {
    throw new UsageError(`The savepoint ${storage.location} belongs to the pipeline "${manifest.pipeline}".`);
  }
  await savepoint.verify();
  const writer = await SavepointWriter.open(storage, graph.name, randomUUID().replaceAll('-', ''));
  for (const piece of manifest.pieces) await writer.add(eraser.filter(await savepoint.read(piece)));
  await writer.finish({ ...manifest, counts: eraser.filterCounts(manifest.counts) });
  return eraser.result;
}
