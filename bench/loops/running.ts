import { flush, forEachEntry, write } from './io.js';

const totals = new Map<number, number>();

forEachEntry(({ ts, uid, bytes }) => {
  const total = (totals.get(uid) ?? 0) + bytes;
  totals.set(uid, total);
  write({ ts, uid, total });
});
flush();
