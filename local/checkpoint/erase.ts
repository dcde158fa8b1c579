import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { type ErasedSteps, SaveEraser } from '../../operations/erase-stored.js';
import type { Graph } from '../../pipeline/graph.js';
import type { GivenKey } from '../../state/key-match.js';
import { STATE_FILES } from './state-dir.js';
import { CheckpointStore } from './store.js';

/** Takes a key out of the checkpoint of a run that has stopped. The run then goes on as if it had been erased there. */
export async function eraseInCheckpoint(folder: string, graph: Graph, key: GivenKey): Promise<ErasedSteps> {
  const eraser = new SaveEraser(graph, key);
  const none = new UsageError(
    existsSync(join(folder, STATE_FILES.emulate))
      ? `${folder} holds the state of "shardline emulate". Start the emulator on it, and erase with its --endpoint.`
      : `There is no checkpoint in ${folder}. Check the path.`,
  );
  if (!existsSync(join(folder, STATE_FILES.run))) throw none;
  const store = new CheckpointStore(folder);
  try {
    const stored = await store.open();
    if (!stored) throw none;
    const { pipeline, counts, startedFrom } = stored.checkpoint;
    if (pipeline !== graph.name) throw new UsageError(`The state in ${folder} belongs to the pipeline "${pipeline}".`);
    await store.replace(
      {
        ...stored.checkpoint,
        counts: eraser.filterCounts(counts),
        startedFrom: startedFrom && { ...startedFrom, counts: eraser.filterCounts(startedFrom.counts) },
      },
      stored.state.map((save) => eraser.filter(save)),
    );
    return eraser.result;
  } finally {
    store.close();
  }
}
