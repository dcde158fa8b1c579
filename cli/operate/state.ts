import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { makeClients } from '../../connectors/aws/clients.js';
import { openOutput } from '../../connectors/file/output.js';
import { Savepoint } from '../../engine/savepoint/reader.js';
import { toJson } from '../../formats/json/stringify.js';
import { storageAt } from '../../functions/savepoints/storage.js';
import { STATE_FILES } from '../../local/checkpoint/state-dir.js';
import { CheckpointStore } from '../../local/checkpoint/store.js';
import { deployedState } from '../../operations/state/deployed-state.js';
import { statesOfKey } from '../../operations/state/get.js';
import { pagesOfKeys } from '../../operations/state/list.js';
import { chainState, checkOwner, type StoredState, savepointState } from '../../operations/state/stored-state.js';
import type { Graph } from '../../pipeline/graph.js';
import { printable, warn } from '../report/terminal.js';
import { parseKey, type StateFlags } from './state-options.js';
import { loadGraph, tell, withAws, withDeployment } from './target.js';

type Print = (values: readonly unknown[]) => Promise<void> | void;

/** Opens the state that the flags name, and standard output for JSON lines. */
async function inspect(
  file: string,
  flags: StateFlags,
  use: (graph: Graph, stored: StoredState, print: Print) => Promise<void>,
): Promise<void> {
  const graph = await loadGraph(file, flags.config);
  const stdout = await openOutput('-', { warn });
  // JSON leaves some control characters raw. As escapes they are the same JSON, and cannot drive a terminal.
  const shown = process.stdout.isTTY ? printable : (text: string) => text;
  const print: Print = (values) => stdout.write(Buffer.from(values.map((it) => `${shown(toJson(it))}\n`).join('')));
  await withState(graph, flags, (stored) => use(graph, stored, print));
  await stdout.close();
}

async function withState(graph: Graph, flags: StateFlags, use: (stored: StoredState) => Promise<void>): Promise<void> {
  const { savepoint, stateDir } = flags;
  if (savepoint !== undefined) {
    return withAws(flags, async (connection) =>
      use(savepointState(await Savepoint.open(storageAt(savepoint, makeClients(connection))), graph.name)),
    );
  }
  if (stateDir === undefined)
    return withDeployment(graph, flags, async ({ store }) => use(await deployedState(store, graph)));
  if (existsSync(join(stateDir, STATE_FILES.run))) {
    const { checkpoint, state } = await new CheckpointStore(stateDir).peek();
    checkOwner(`The state directory ${stateDir}`, checkpoint.pipeline, graph.name);
    return use(chainState(state));
  }
  if (!existsSync(join(stateDir, STATE_FILES.emulate))) {
    throw new UsageError(`${stateDir} holds no state of "shardline run" or "shardline emulate". Check the path.`);
  }
  const { withStoppedEmulator } = await import('../../local/emulator/stopped.js');
  return withAws({}, () => withStoppedEmulator(stateDir, async (stores) => use(await deployedState(stores, graph))));
}

export function get(file: string, flags: StateFlags & { key: string; step?: string }): Promise<void> {
  const key = parseKey(flags.key);
  return inspect(file, flags, async (graph, stored, print) => {
    let isFound = false;
    for await (const state of statesOfKey(graph, stored, key, { step: flags.step, onNote: warn })) {
      await print([state]);
      isFound = true;
    }
    if (!isFound) tell(`Nothing is held for ${toJson(key)}.`);
  });
}

export function list(file: string, flags: StateFlags & { step?: string; limit?: number; after?: string }) {
  return inspect(file, flags, async (graph, stored, print) => {
    let left = flags.limit ?? Infinity;
    let cursor = '';
    for await (const { keys, cursorAt } of pagesOfKeys(graph, stored, { ...flags, onNote: warn })) {
      const shown = keys.slice(0, left);
      if (shown.length > 0) {
        await print(shown);
        cursor = cursorAt(shown.length - 1);
      }
      if (keys.length > left) return tell(`There are more keys. For the next page, add --after ${cursor}`);
      left -= keys.length;
    }
  });
}
