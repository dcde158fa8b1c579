import { toJson } from '../formats/json/stringify.js';
import type { Ports } from '../functions/ports.js';
import { redactLetters } from '../functions/protocol/redact.js';
import type { TableSnapshot } from '../functions/protocol/table-snapshot.js';
import { totalCounts } from '../functions/protocol/total-counts.js';
import { erasedBy } from '../pipeline/counts.js';
import { erasureOf } from '../pipeline/erasure.js';
import type { ErasedSteps } from './erase-stored.js';
import { mentionsOf, purge } from './purge.js';
import { Requester } from './requester.js';

export interface EraseSettings {
  /** How long each stage of the work may take. Default 300,000. */
  timeoutMs?: number;
  onProgress?(message: string): void;
}

export interface Erased extends ErasedSteps {
  /** How many dead letters were redacted. */
  deadLetters: number;
  /** How many others have one of the key's strings under another name, and were left as they are. */
  otherLetters: number;
}

/**
 * Makes a running pipeline forget a key, and returns when its bytes have left the table and the bucket. Every part can
 * be done twice, so an interrupted erasure is finished by running it again.
 */
export async function erase(ports: Ports, key: Record<string, unknown>, settings: EraseSettings = {}): Promise<Erased> {
  const requester = new Requester(ports, 'The erasure is not complete. Run it again.', settings.timeoutMs);
  const erasure = erasureOf(key);
  const before = await requester.snapshot();
  const id = requester.newId();
  await requester.add({ id, kind: 'erase', erasure });
  settings.onProgress?.('Asked the pipeline to forget the key. Its next tick begins that.');
  const receipt = (await requester.finished(id)).find((it) => it.id === id);
  const after = await requester.snapshot();
  const keysIn = (snapshot: TableSnapshot, step: string) => erasedBy(totalCounts(snapshot)[step], erasure.digest);
  // Rows go by their table's name, as in `state get`. Every step that reads the table forgets the same ones.
  const tables = new Map(receipt?.tables);
  const nameOf = (step: string) => tables.get(step) ?? step;
  const erased = new Map(receipt?.searched?.map((step) => [nameOf(step), keysIn(after, step) - keysIn(before, step)]));
  const steps = [...erased].map(([step, keys]) => ({ step, keys: Math.max(0, keys) }));
  const notSearched = [...new Set(receipt?.notSearched?.map(nameOf))];

  // The commit that erased the key may also have run the epochs before, whose results share a blob with its snapshot.
  settings.onProgress?.('The steps have forgotten it. Removing its bytes from the table and the bucket.');
  const again = requester.newId();
  await requester.add({ id: again, kind: 'snapshot' });
  await requester.finished(again);
  await purge(ports, requester, mentionsOf(key));

  // The letters come last, because until now an outbox could have been published again.
  const strings = Object.values(key)
    .filter((value) => typeof value === 'string')
    .map((value) => toJson(value));
  let otherLetters = 0;
  const deadLetters = await redactLetters(ports.blobs, [erasure], (json) => {
    if (strings.length > 0 && strings.every((text) => json.includes(text))) otherLetters++;
  });
  return { steps, notSearched, deadLetters, otherLetters };
}
