import type { Entry } from '../inputs/logs.js';
import { flush, forEachRecord, write } from './io.js';

const WINDOW_MS = 5000;

// The input is in time order, so one window is open at a time.
const counts = new Map<number, number>();
let windowEnd = 0;

function close(): void {
  for (const [uid, total] of counts) {
    if (total > 100) write({ uid, windowStart: windowEnd - WINDOW_MS, windowEnd, total });
  }
  counts.clear();
}

forEachRecord<Entry>(({ ts, uid }) => {
  if (ts >= windowEnd) {
    close();
    windowEnd = ts - (ts % WINDOW_MS) + WINDOW_MS;
  }
  counts.set(uid, (counts.get(uid) ?? 0) + 1);
});
close();
flush();
