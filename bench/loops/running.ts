import type { Entry } from '../inputs/logs.js';
import { flush, forEachRecord, write } from './io.js';

const totals = new Map<number, number>();

forEachRecord<Entry>(({ ts, uid, bytes }) => {
  const total = (totals.get(uid) ?? 0) + bytes;
  totals.set(uid, total);
  write({ ts, uid, total });
});
flush();
