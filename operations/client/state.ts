import { type Connection, makeClients } from '../../connectors/aws/clients.js';
import { Savepoint } from '../../engine/savepoint/reader.js';
import { storageAt } from '../../functions/savepoints/storage.js';
import type { Graph } from '../../pipeline/graph.js';
import { graphOf, type Pipeline } from '../../pipeline/pipeline.js';
import { givenKey } from '../../state/key-match.js';
import { findDeployment } from '../find.js';
import { deployedState } from '../state/deployed-state.js';
import { type KeyState, statesOfKey } from '../state/get.js';
import { pagesOfKeys, type KeySize as Size } from '../state/list.js';
import { type StoredState, savepointState } from '../state/stored-state.js';

export type { KeyState };

export interface KeySize extends Size {
  /** Gives the `after` of a listing that goes on behind this key. */
  cursor(): string;
}

export interface StateOptions extends Connection {
  /** The deployment's name, when it is not the pipeline's. */
  name?: string;
  /** A folder or an `s3://` URL, to read in place of the deployment. */
  savepoint?: string;
  /** Only this step or table. */
  step?: string;
}

async function storedState(graph: Graph, options: StateOptions): Promise<StoredState> {
  const { name = graph.name, savepoint } = options;
  if (savepoint === undefined) return deployedState((await findDeployment(name, options)).store, graph);
  return savepointState(await Savepoint.open(storageAt(savepoint, makeClients(options))), graph.name);
}

/** What each step whose key includes the fields of `key` holds for them. It is empty if none holds anything. */
export async function getState(
  pipeline: Pipeline,
  options: StateOptions & { key: Record<string, unknown> },
): Promise<KeyState[]> {
  const [graph, key] = [graphOf(pipeline, { live: true }), givenKey(options.key)];
  const found: KeyState[] = [];
  for await (const state of statesOfKey(graph, await storedState(graph, options), key, options)) found.push(state);
  return found;
}

/** Yields every key that has state, with its size. */
export async function* listState(
  pipeline: Pipeline,
  options: StateOptions & { after?: string } = {},
): AsyncGenerator<KeySize, void, undefined> {
  const graph = graphOf(pipeline, { live: true });
  for await (const { keys, cursorAt } of pagesOfKeys(graph, await storedState(graph, options), options)) {
    for (const [at, size] of keys.entries()) yield { ...size, cursor: () => cursorAt(at) };
  }
}
