import type { OutgoingRecord, Ports, StreamId } from '../ports.js';
import { Waiting } from './waiting.js';

const MAX_RECORDS = 500;
const MAX_BYTES = 5 * 2 ** 20;
const MAX_FRUITLESS_TRIES = 8;

/** Doubles from 50 ms up to a second. */
export const backoffMs = (tries: number): number => Math.min(1000, 50 * 2 ** tries);

/** Cuts a list into runs of at most `maxBytes`, or of one item if that alone is more. */
export function inRuns<T>(items: T[], bytesOf: (item: T) => number, maxBytes: number, maxItems = Infinity): T[][] {
  const runs: T[][] = [];
  let room = -1;
  for (const item of items) {
    if (bytesOf(item) > room || runs[runs.length - 1].length === maxItems) {
      runs.push([]);
      room = maxBytes;
    }
    runs[runs.length - 1].push(item);
    room -= bytesOf(item);
  }
  return runs;
}

/** Stores every record at least once, in any order. Each retry either stores one or counts towards giving up. */
export async function putAll(ports: Pick<Ports, 'log' | 'clock'>, stream: StreamId, records: OutgoingRecord[]) {
  const bytesOf = (record: OutgoingRecord) => record.data.length + record.partitionKey.length;
  for (let pending of inRuns(records, bytesOf, MAX_BYTES, MAX_RECORDS)) {
    for (let fruitless = 0; ; ) {
      const failed = await ports.log.put(stream, pending);
      if (failed.length === 0) break;
      fruitless = failed.length < pending.length ? 0 : fruitless + 1;
      if (fruitless === MAX_FRUITLESS_TRIES) {
        throw new Waiting(`the stream of "${'stage' in stream ? stream.stage : stream.sink}" is throttled.`);
      }
      pending = failed.map((index) => pending[index]);
      await ports.clock.sleep(backoffMs(fruitless));
    }
  }
}
