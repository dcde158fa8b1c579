import { parseLine } from '../jobs/log-line.js';
import { forEachLine } from './io.js';
import { add, finish } from './user-windows.js';

forEachLine((line) => {
  const entry = parseLine(line);
  if (entry) add(entry.ts, entry.uid, entry.bytes);
});
finish();
