import type { Entry } from '../inputs/logs.js';
import { forEachRecord } from './io.js';
import { add, finish } from './user-windows.js';

forEachRecord<Entry>(({ ts, uid, bytes }) => add(ts, uid, bytes));
finish();
