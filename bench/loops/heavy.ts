import type { Entry } from '../inputs/logs.js';
import { score } from '../jobs/score.js';
import { flush, forEachRecord, write } from './io.js';

const totals = new Map<number, number>();

forEachRecord<Entry>(({ ts, uid, bytes }) => {
  const before = totals.get(uid) ?? 0;
  const total = before + score(before + bytes);
  totals.set(uid, total);
  write({ ts, uid, total });
});
flush();
