import type { Visit } from '../inputs/visits.js';
import { forEachRecord } from './io.js';
import { add, finish } from './user-windows.js';

forEachRecord<Visit>(({ time, user, request }) => add(Date.parse(time), user.id, request.bytes));
finish();
