import { entrySchema } from '../jobs/entry-schema.js';
import { forEachRecord } from './io.js';
import { add, finish } from './user-windows.js';

forEachRecord((record) => {
  const { ts, uid, bytes } = entrySchema.parse(record);
  add(ts, uid, bytes);
});
finish();
