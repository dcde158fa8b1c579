import { access, constants, mkdir } from 'node:fs/promises';
import { UsageError } from '../../base/errors.js';
import { continuedFiles } from '../../base/origin.js';
import { makeClients } from '../../connectors/aws/clients.js';
import { EMULATOR_CREDENTIALS, EMULATOR_REGION } from '../../connectors/aws/endpoints.js';
import { cannot } from '../../connectors/file/system-error.js';
import { checkSavepoint } from '../../engine/savepoint/check.js';
import { Savepoint } from '../../engine/savepoint/reader.js';
import type { SavepointStorage } from '../../engine/savepoint/storage.js';
import { SavepointWriter } from '../../engine/savepoint/writer.js';
import { s3Location, storageAt } from '../../functions/savepoints/storage.js';
import type { Graph } from '../../pipeline/graph.js';
import type { StateFolder } from './state.js';

/** What `--from-savepoint` and `--savepoint` ask of an emulator. */
export interface Savepoints {
  from: Savepoint | undefined;
  to: SavepointStorage | undefined;
}

interface Wanted {
  savepoint?: string;
  fromSavepoint?: string;
  dropState?: string[];
  endpoint?: string;
}

/** Refuses a savepoint that cannot be read or written, before the emulator has changed anything. */
export async function openSavepoints(graph: Graph, wanted: Wanted): Promise<Savepoints> {
  const { endpoint, fromSavepoint, savepoint } = wanted;
  const storageOf = (location: string) => {
    if (s3Location(location) && endpoint === undefined) {
      throw new UsageError(`emulate never calls AWS, so ${location} needs --endpoint. Or copy it to a directory.`);
    }
    return storageAt(
      location,
      makeClients({ endpoint, region: EMULATOR_REGION, credentials: { ...EMULATOR_CREDENTIALS } }),
    );
  };
  const from = fromSavepoint === undefined ? undefined : await Savepoint.open(storageOf(fromSavepoint));
  if (from) checkSavepoint(from, graph, wanted.dropState);
  await from?.verify();
  const to = savepoint === undefined ? undefined : storageOf(savepoint);
  if (to) await SavepointWriter.open(to, graph.name, '');
  if (savepoint !== undefined && !s3Location(savepoint)) await requireWritable(savepoint);
  return { from, to };
}

async function requireWritable(folder: string): Promise<void> {
  try {
    await mkdir(folder, { recursive: true });
    await access(folder, constants.W_OK);
  } catch (error) {
    throw new UsageError(cannot('write', `the savepoint ${folder}`, error));
  }
}

/** Numbers the input files after those of the savepoint that the emulator's state started from. */
export function filesOf({ directory, state }: StateFolder, { from, to }: Savepoints, paths: string[]) {
  if (to && state.feed.cursor?.sources.some(({ ended }) => ended)) {
    throw new UsageError(
      `Cannot resume from ${directory}: its run has ended an input and closed what was open, so it cannot give a ` +
        'savepoint. Use another state directory.',
    );
  }
  if (state.asset === undefined) state.earlierFiles = from?.manifest.files;
  return continuedFiles(state.earlierFiles ?? [], paths);
}
