import { mount } from './mount.js';
import type { Service } from './service.js';

/** dynalite, in `directory` or else in memory. */
export function embeddedDynamoDb(directory: string | undefined): { service: Service; close(): Promise<void> } {
  const options = { path: directory, createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 };
  const { service, store } = mount<{ db: { close(): Promise<void> } }>('dynalite', options);
  return { service, close: () => store.db.close() };
}
