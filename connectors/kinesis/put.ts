import { inRuns } from '../../base/batching.js';
import { backoffMs, Waiting } from '../../base/waiting.js';
import type { Timer } from '../connector.js';
import type { OutgoingRecord, StreamWriter } from './client.js';

const MAX_RECORDS = 500;
const MAX_BYTES = 5 * 2 ** 20;
const MAX_FRUITLESS_TRIES = 8;

/**
 * Stores every record at least once, in any order. Each retry either stores one or counts towards giving up.
 * `owner` names the stream's stage or sink in the error.
 */
export async function putAll(writer: StreamWriter, owner: string, records: OutgoingRecord[], timer: Timer) {
  const bytesOf = (record: OutgoingRecord) => record.data.length + record.partitionKey.length;
  for (let pending of inRuns(records, bytesOf, MAX_BYTES, MAX_RECORDS)) {
    for (let fruitless = 0; ; ) {
      const failed = await writer.put(pending);
      if (failed.length === 0) break;
      fruitless = failed.length < pending.length ? 0 : fruitless + 1;
      if (fruitless === MAX_FRUITLESS_TRIES) {
        throw new Waiting(`the stream of "${owner}" is throttled.`);
      }
      pending = failed.map((index) => pending[index]);
      await timer.sleep(backoffMs(fruitless));
    }
  }
}
