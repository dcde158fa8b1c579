import { UsageError } from '../../base/errors.js';
import type { Clients } from '../../connectors/aws/clients.js';
import { folderStorage } from '../../connectors/file/savepoint-folder.js';
import { type Blobs, s3Blobs } from '../../connectors/s3/blobs.js';
import type { SavepointStorage } from '../../engine/savepoint/storage.js';

/** A savepoint as the objects directly under a prefix, which is empty or ends in a slash. */
export function blobStorage(blobs: Blobs, prefix: string, location = prefix): SavepointStorage {
  return {
    location,
    read: (name) => blobs.get(prefix + name),
    write: (name, bytes) => blobs.put(prefix + name, bytes),
    list: async () => (await blobs.list(prefix)).map((name) => name.slice(prefix.length)),
    remove: (name) => blobs.remove([prefix + name]),
  };
}

/** Undefined for what is not an `s3://` URL, and so is a directory. */
export function s3Location(location: string): { bucket: string; prefix: string } | undefined {
  if (location === '') throw new UsageError('a savepoint needs a directory or an s3:// URL, and this one is empty.');
  if (!location.startsWith('s3://')) return undefined;
  const [, bucket, path] = /^s3:\/\/([^/]+)\/+([^/].*?)\/*$/s.exec(location) ?? [];
  if (!bucket) throw new UsageError(`${location} must name a bucket and a prefix, like s3://backups/monday.`);
  return { bucket, prefix: `${path}/` };
}

/** The storage of a directory or an `s3://` URL. */
export function storageAt(location: string, clients: Pick<Clients, 's3'>): SavepointStorage {
  const s3 = s3Location(location);
  return s3 ? blobStorage(s3Blobs(clients, s3.bucket), s3.prefix, location) : folderStorage(location);
}
