import { mount } from './mount.js';
import type { Service } from './service.js';

/** dynalite, in `directory` or else in memory. */
export function embeddedDynamoDb(directory: string | undefined): { service: Service; close(): Promise<void> } {
  const options = { path: directory, createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 };
  const { service, store } = mount<{ db: { open(): Promise<void>; close(): Promise<void> } }>('dynalite', options);
  // Left to itself, dynalite hides why its database did not open, and later says only that it is closed.
  const opened = store.db.open().catch((error) => Promise.reject(error.cause ?? error));
  opened.catch(() => {});
  return { service: (request) => opened.then(() => service(request)), close: () => store.db.close() };
}
