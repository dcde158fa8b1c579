import { score } from '../jobs/score.js';
import { flush, forEachEntry, write } from './io.js';

const totals = new Map<number, number>();

forEachEntry(({ ts, uid, bytes }) => {
  const before = totals.get(uid) ?? 0;
  const total = before + score(before + bytes);
  totals.set(uid, total);
  write({ ts, uid, total });
});
flush();
