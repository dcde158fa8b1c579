import { mkdir, open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { RunError, UsageError } from '../../base/errors.js';
import type { SavepointStorage } from '../../engine/savepoint/storage.js';
import { cannot, codeOf } from './system-error.js';

/** Each file is written under this name first, so an interrupted write leaves at most one, which the next replaces. */
const UNFINISHED = 'savepoint.new';

export async function writeDurably(path: string, bytes: Uint8Array): Promise<void> {
  const file = await open(path, 'w');
  try {
    await file.writeFile(bytes);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** Makes the renames in a folder durable. */
export async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder, and makes renames durable by itself.
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

/** The folder is made when the first file is written. Files must be written one at a time. */
export function folderStorage(folder: string): SavepointStorage {
  const unlessMissing = (error: unknown) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new UsageError(cannot('read', `the savepoint ${folder}`, error));
  };
  const failedWrite = (error: unknown) => new RunError(cannot('write', `the savepoint ${folder}`, error));
  return {
    location: folder,
    read: (name) => readFile(join(folder, name)).catch(unlessMissing),
    list: async () => (await readdir(folder).catch(unlessMissing)) ?? [],
    async write(name, bytes) {
      try {
        await mkdir(folder, { recursive: true });
        await writeDurably(join(folder, UNFINISHED), bytes);
        await rename(join(folder, UNFINISHED), join(folder, name));
        await syncFolder(folder);
      } catch (error) {
        throw failedWrite(error);
      }
    },
    remove: (name) => rm(join(folder, name), { force: true }).catch((error) => Promise.reject(failedWrite(error))),
  };
}
