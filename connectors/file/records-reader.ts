import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileOrigin } from '../../base/origin.js';
import { DEFAULT_FORMAT } from '../../formats/registry.js';
import type { Entry } from '../../pipeline/input.js';
import { EMPTY_PREFIX } from './checksum.js';
import type { Reader } from './source-feed.js';

export type Records = Iterable<unknown> | AsyncIterable<unknown>;

const MAX_BATCH_RECORDS = 1000;

/** Records given by a program, numbered like the lines of a file. They have no bytes, so nothing can be verified. */
export function recordsReader(records: Records, number: number, signal?: AbortSignal): Reader {
  const pieces = () => batches(records, number, signal);
  return { format: DEFAULT_FORMAT, read: EMPTY_PREFIX, verified: true, verify: async () => {}, pieces };
}

/** A batch ends when it is full, or when the next record is not there within one turn of the event loop. */
async function* batches(records: Records, number: number, signal?: AbortSignal): AsyncGenerator<Entry[]> {
  const batch: Entry[] = [];
  let outcome: { error: unknown } | 'done' | undefined;
  let stopped = false;
  const [news, room] = [new Notifier(), new Notifier()];
  const onAbort = () => news.ring();
  const collect = async () => {
    let line = 0;
    for await (const value of records) {
      batch.push({ origin: fileOrigin(number, ++line), value });
      news.ring();
      if (!stopped && batch.length === MAX_BATCH_RECORDS) await room.wait();
      if (stopped) return;
    }
  };
  const settle = (result: typeof outcome) => {
    outcome = result;
    news.ring();
  };
  collect().then(
    () => settle('done'),
    (error) => settle({ error }),
  );
  signal?.addEventListener('abort', onAbort);
  try {
    while (batch.length > 0 || !outcome) {
      if (batch.length === 0 && !signal?.aborted) await news.wait();
      await nextTurn(undefined, { signal });
      const entries = batch.splice(0);
      room.ring();
      yield entries;
    }
    if (outcome !== 'done') throw outcome.error;
  } finally {
    stopped = true;
    room.ring();
    signal?.removeEventListener('abort', onAbort);
  }
}

/** Wakes its one waiter, if there is one. */
class Notifier {
  ring = () => {};

  wait(): Promise<void> {
    return new Promise((resolve) => {
      this.ring = resolve;
    });
  }
}
