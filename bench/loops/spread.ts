import type { Entry } from '../inputs/logs.js';
import { flush, forEachRecord, write } from './io.js';

const sums = new Map<number, number>();

forEachRecord<Entry>((entry) => {
  const sum = (sums.get(entry.uid) ?? 0) + entry.bytes;
  sums.set(entry.uid, sum);
  write({ ...entry, sum });
});
flush();
