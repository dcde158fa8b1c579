// A count and a sum for each user in 5 s windows. The input is in time order, so one window is open at a time.
import { flush, write } from './io.js';

const WINDOW_MS = 5000;

const users = new Map<number, { count: number; sum: number }>();
let windowEnd = 0;

function close(): void {
  for (const [uid, { count, sum }] of users) write({ uid, windowStart: windowEnd - WINDOW_MS, windowEnd, count, sum });
  users.clear();
}

export function add(ts: number, uid: number, bytes: number): void {
  if (ts >= windowEnd) {
    close();
    windowEnd = ts - (ts % WINDOW_MS) + WINDOW_MS;
  }
  const totals = users.get(uid);
  if (totals) {
    totals.count++;
    totals.sum += bytes;
  } else users.set(uid, { count: 1, sum: bytes });
}

export function finish(): void {
  close();
  flush();
}
